"""How well the noise models are recovered blind, and whether the intervals that rest on them cover."""

import numpy as np
import pywt.data
from PIL import Image
from scipy import fft, ndimage, optimize
from skimage import color, data

import rgcv_framework as rgcv
from benchmarks.harness import PHOTOGRAPHS, SHARED, photograph, print_table, psnr

SIGMAS = (0.04, 0.06, 0.08, 0.1)


def tuning_pictures():
    """Among the pictures on which the models' constants were chosen."""
    pictures = [photograph(name) for name in PHOTOGRAPHS if name != "text"]
    return [*pictures, pywt.data.ascent() / 255, pywt.data.aero() / 255, photograph("immunohistochemistry")]


def other_pictures():
    from matplotlib.cbook import get_sample_data
    from sklearn.datasets import load_sample_images

    with get_sample_data("grace_hopper.jpg") as file:
        colours = [np.asarray(Image.open(file)), data.stereo_motorcycle()[0], *load_sample_images().images]
    greys = [*map(color.rgb2gray, colours), photograph("cell"), photograph("retina")[400:912, 400:912]]
    return greys + [grey[128:384, 128:384] for grey in greys]


def tikhonov_loss(y, truth):
    """The true loss as a function of log h, from SciPy's DCT alone, pooled over nearly equal frequencies."""
    penalty = np.add.outer(*(2 - 2 * np.cos(np.pi * np.arange(n) / n) for n in y.shape)) ** 2
    group = np.unique((40 * np.log(penalty + 1e-12)).astype(int).ravel(), return_inverse=True)[1]
    noisy, clean = fft.dctn(y, norm="ortho"), fft.dctn(truth, norm="ortho")
    total, power, cross = (np.bincount(group, a.ravel()) for a in (penalty, noisy**2, noisy * clean))
    penalties, energy = total / np.bincount(group), np.sum(clean**2)

    def loss(log_h):
        gain = 1 / (1 + np.exp(log_h) * penalties)
        return gain**2 @ power - 2 * gain @ cross + energy

    return loss


def trial(y, truth):
    selection, loss = rgcv.denoise(y, family="tikhonov"), tikhonov_loss(y, truth)
    best = optimize.minimize_scalar(loss, bounds=(-9, 14), method="bounded")
    (low, high), (low80, high80), h = selection.interval(), selection.interval(0.8), np.exp(best.x)
    lost = [
        10 * np.log10(loss(np.log(np.clip(value, 1e-9, 1e12))) / best.fun)
        for value in (low, high, selection.h)
    ]
    return low <= h <= high, low80 <= h <= high80, max(lost[:2]), lost[2], selection.verdict == "reliable"


def coverage(rng):
    fields = [blurred(rng, (256, 256), width) / 5 for width in (2, 3, 5, 8)]
    textures = [photograph("grass"), photograph("gravel")]
    cases = [
        ("tuning photographs", tuning_pictures(), SIGMAS, False, 2),
        ("tuning photographs, clipped", tuning_pictures(), SIGMAS, True, 2),
        ("other photographs", other_pictures(), SIGMAS, False, 3),
        ("other photographs, clipped", other_pictures(), SIGMAS, True, 3),
        ("all photographs, sd 0.01 and 0.02", tuning_pictures() + other_pictures(), (0.01, 0.02), False, 1),
        ("smooth random fields", fields, SIGMAS, False, 5),
        ("pure texture", textures, SIGMAS, False, 2),
    ]
    for name, pictures, sigmas, clipped, repeats in cases:
        results = []
        for truth in pictures * repeats:
            for sigma in sigmas:
                y = truth + rng.normal(0, sigma, truth.shape)
                results.append(trial(y.clip(0, 1) if clipped else y, truth))
        in95, in80, worse, lost, reliable = np.array(results).T
        shares = [f"{share.mean():.0%}" for share in (in95, in80, reliable)]
        yield name, len(results), *shares, np.median(worse), lost.mean(), int(reliable @ (lost > 0.25))


def blurred(rng, shape, width):
    field = ndimage.gaussian_filter(rng.normal(size=shape), width)
    return field / field.std()


def with_hot_pixels(truth, rng):
    return np.where(rng.random(truth.shape) < 0.002, 2.0, truth + rng.normal(0, 0.05, truth.shape))


#: Each kind of noise, and the model that should be picked for it.
KINDS = {
    "white, sd 0.05": ("white", lambda f, rng: f + rng.normal(0, 0.05, f.shape)),
    "Laplace": ("white", lambda f, rng: f + rng.laplace(0, 0.05, f.shape)),
    "hot pixels": ("white", with_hot_pixels),
    "Poisson, peak 3": ("poisson-gaussian", lambda f, rng: rng.poisson(3 * f) / 3),
    "Poisson, peak 50, and read noise": (
        "poisson-gaussian",
        lambda f, rng: rng.poisson(50 * f) / 50 + rng.normal(0, 0.02, f.shape),
    ),
    "blurred by 0.5": ("correlated", lambda f, rng: f + 0.07 * blurred(rng, f.shape, 0.5)),
    "blurred by 1": ("correlated", lambda f, rng: f + 0.07 * blurred(rng, f.shape, 1)),
    "blurred along rows": ("correlated", lambda f, rng: f + 0.07 * blurred(rng, f.shape, (0, 1.5))),
    "blurred, growing with brightness": (
        "correlated",
        lambda f, rng: f + 0.1 * np.sqrt(f + 0.05) * blurred(rng, f.shape, 0.8),
    ),
}


def recovery(rng):
    pictures = tuning_pictures() + other_pictures()
    for kind, (expected, corrupt) in KINDS.items():
        picked, errors = [], []
        for truth in pictures:
            y = corrupt(truth, rng)
            noise = rgcv.noise("auto").fit(y, rgcv.Layout(shape=y.shape))
            picked.append(noise.name == expected)
            errors.append(abs(noise.sigma / np.std(y - truth) - 1))
        yield kind, expected, f"{np.mean(picked):.0%}", f"{np.median(errors):.1%}", f"{np.max(errors):.1%}"


def real_images():
    for path in sorted((SHARED / "data" / "noisy").glob("*_noisy.*")):
        y, reference = (
            np.asarray(Image.open(file), float)
            for file in (path, path.with_name(path.name.replace("_noisy", "_ref")))
        )
        selection = rgcv.denoise(y, family="tikhonov", channel_axis=2 if y.ndim == 3 else None)
        quality = (f"{psnr(image, reference, 255):.2f}" for image in (y, selection.fit))
        levels = selection.sigma, np.std(y - reference)
        yield path.stem.removesuffix("_noisy"), selection.noise.name, *levels, *quality, selection.verdict


def main():
    rng = np.random.default_rng(2010)
    print("White noise of sd 0.04 to 0.1 unless stated, level not given, family tikhonov\n")
    header = ["pictures", "cases", "95% covers", "80% covers", "reliable", "median dB lost at the worse end"]
    print_table([*header, "mean dB lost", "reliable but over 0.25 dB"], coverage(rng))
    print("The model that `auto` picks on photographs, and the error of its sigma\n")
    print_table(["noise", "model", "picked", "median error", "largest error"], recovery(rng))
    if SHARED.is_dir():
        print("Real images, family tikhonov\n")
        header = ["image", "model", "sigma", "sd from the reference", "input dB", "result dB", "verdict"]
        print_table(header, real_images())


if __name__ == "__main__":
    main()
