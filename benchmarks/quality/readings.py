"""How often `auto` takes picture for noise, or noise for picture, and how well it reads the level. No fits."""

import zlib

import numpy as np
from PIL import Image
from scipy import ndimage

import rgcv_framework as rgcv
from benchmarks.hard.later_scenes import LATER_SCENES
from benchmarks.hard.scenes import SCENES
from benchmarks.harness import PHOTOGRAPHS, SHARED, photograph, print_table


def glow(truth):
    across = np.linspace(-1, 1, len(truth)) ** 2
    light = np.exp(-2 * np.add.outer(across, across))
    return 5 * truth.std() * light / light.std()


def under_photograph(truth):
    picture = photograph("astronaut")[100 : 100 + len(truth), 100 : 100 + len(truth)]
    return 4 * truth.std() * picture / picture.std()


#: Each takes a scene and its noise, and returns another pair.
VARIANTS = {
    "hard scenes": lambda truth, noise: (truth, noise),
    "with a quarter of the noise": lambda truth, noise: (truth, noise / 4),
    "80 x 80 of them": lambda truth, noise: (truth[30:110, 30:110], noise[30:110, 30:110]),
    "on a bright glow": lambda truth, noise: (truth + glow(truth), noise),
    "over a photograph": lambda truth, noise: (truth + under_photograph(truth), noise),
}


def scenes(variant):
    for name, case in (SCENES | LATER_SCENES).items():
        y, truth = case(np.random.default_rng([zlib.crc32(name.encode()), 10]))
        if y.ndim == 2 and name not in ("dithered", "raw mosaic"):
            yield variant(truth, y - truth)


def photographs(side, widths, rng):
    for picture in map(photograph, PHOTOGRAPHS):
        for width in widths:
            top, left = (rng.integers(max(length - side, 0) + 1) for length in picture.shape)
            truth = picture[top : top + side, left : left + side]
            noise = ndimage.gaussian_filter(rng.standard_normal(truth.shape), width, mode="wrap")
            yield truth, rng.uniform(0.04, 0.1) * noise / noise.std()


def cameras(grey):
    for path in sorted((SHARED / "data" / "cameras").glob("*_noisy.*")):
        files = path, path.with_name(path.name.replace("_noisy", "_ref"))
        y, reference = (np.asarray(Image.open(file), float) for file in files)
        yield (reference.mean(axis=2), (y - reference).mean(axis=2)) if grey else (reference, y - reference)


def row(name, pairs):
    errors, covered = [], []
    for truth, noise in pairs:
        layout = rgcv.Layout(shape=truth.shape, channel_axis=2 if truth.ndim == 3 else None)
        fitted = rgcv.noise("auto").fit(truth + noise, layout)
        errors.append(np.log(fitted.sigma**2 / np.mean(noise**2)))
        if all(finding.verdict != "unreliable" for finding in fitted.findings):
            low, high = np.quantile(fitted.level_factors(np.random.default_rng(0), 200), [0.025, 0.975])
            covered.append(low <= np.exp(-errors[-1]) <= high)
    beyond = (int(np.sum(sign * np.array(errors) > np.log(2))) for sign in (1, -1))
    typical = np.expm1(np.median(np.abs(errors)))
    return name, len(errors), f"{typical:.0%}", *beyond, len(errors) - len(covered), f"{np.mean(covered):.0%}"


def main():
    rng = np.random.default_rng(0)
    sets = {name: scenes(variant) for name, variant in VARIANTS.items()}
    for side in (64, 256):
        sets[f"photographs of {side}, white noise"] = photographs(side, [0] * 4, rng)
        sets[f"photographs of {side}, blurred noise"] = photographs(side, [0.5, 0.7, 1, 1.5], rng)
    if SHARED.is_dir():
        sets |= {"real camera pictures": cameras(False), "the same in grey": cameras(True)}
    header = ["pictures", "number", "median error of the variance", "over twice too high", "under half"]
    print_table([*header, "unreliable", "95% covers"], (row(name, pairs) for name, pairs in sets.items()))


if __name__ == "__main__":
    main()
