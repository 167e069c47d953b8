"""The image denoisers beside scikit-image and bm3d, and how good their blind choices are.

    python -m benchmarks.quality.denoisers [white] [colour] [choices] [real] [cameras] [--size 512]

Each table takes a minute or two; `white` and `real` are the default.
The photographs are centre crops of `--size` pixels. None of them was used to tune `patch`.
"""

import argparse
import hashlib
import tempfile
from pathlib import Path

import numpy as np
from scipy.optimize import minimize_scalar
from skimage import io, restoration

import rgcv_framework as rgcv
from benchmarks.harness import PHOTOGRAPHS, SHARED, photograph, print_table, psnr

SIGMAS = (0.05, 0.1)
FAMILIES = ("patch", "wavelet", "tv", "nlmeans")
COLOUR_PHOTOGRAPHS = ("astronaut", "chelsea", "coffee", "rocket")
CACHE = Path(tempfile.gettempdir()) / "rgcv-bm3d"


def cases(names, size, colour=False):
    rng = np.random.default_rng(2010)
    for name in names:
        image = photograph(name, colour)
        top, left = (max(0, length - size) // 2 for length in image.shape[:2])
        truth = image[top : top + size, left : left + size]
        for sigma in SIGMAS:
            yield name, sigma, truth, truth + sigma * rng.normal(size=truth.shape)


def channel_axis(image):
    return 2 if image.ndim == 3 else None


def tuned(denoise, truth, low, high, precision=0.08):
    """The h from low to high whose fit is nearest the truth, and that fit's PSNR."""
    best = minimize_scalar(
        lambda log_h: -psnr(denoise(np.exp(log_h)), truth),
        bounds=np.log([low, high]),
        options={"xatol": precision},
    )
    return np.exp(best.x), -best.fun


def tuned_tv(y, truth, low, high):
    def denoise(weight):
        return restoration.denoise_tv_chambolle(y, weight, channel_axis=channel_axis(y))

    return tuned(denoise, truth, low, high)[1]


def scikit_image(y, truth, sigma):
    """The PSNR of TV, wavelets and NL-means, each tuned against the truth."""
    axis = channel_axis(y)

    def wavelet(level):
        return restoration.denoise_wavelet(y, level, channel_axis=axis, convert2ycbcr=axis is not None)

    def nlmeans(h):
        return restoration.denoise_nl_means(y, 5, 6, h, sigma=sigma, channel_axis=axis)

    return [
        tuned_tv(y, truth, 0.3 * sigma, 4 * sigma),
        tuned(wavelet, truth, 0.5 * sigma, 2 * sigma)[1],
        tuned(nlmeans, truth, 0.3 * sigma, 1.5 * sigma, precision=0.15)[1],
    ]


def bm3d_fit(y, sigma):
    """bm3d is slow, so its fits are kept on disk."""
    import bm3d

    saved = CACHE / f"{hashlib.sha256(y.tobytes()).hexdigest()}.npy"
    if not saved.exists():
        CACHE.mkdir(exist_ok=True)
        np.save(saved, bm3d.bm3d(y, sigma) if y.ndim == 2 else bm3d.bm3d_rgb(y, sigma))
    return np.load(saved)


def print_scores(header, rows):
    """A table of labelled rows of decibels, with their means."""
    means = np.mean([scores for _, scores in rows], axis=0)
    print_table(
        header, [[label, *(f"{s:.2f}" for s in scores)] for label, scores in [*rows, ("mean", means)]]
    )


def against_peers(names, size, colour):
    rows = []
    for name, sigma, truth, y in cases(names, size, colour):
        ours = psnr(rgcv.denoise(y, channel_axis=channel_axis(y), workers=1).fit, truth)
        peers = scikit_image(y, truth, sigma)
        rows.append((f"{name}, sd {sigma}", [*peers, max(peers), psnr(bm3d_fit(y, sigma), truth), ours]))
    print_scores(["PSNR", "TV", "wavelet", "NL-means", "best of those", "bm3d, true sd", "rgcv, blind"], rows)


def white(size):
    against_peers(PHOTOGRAPHS, size, colour=False)


def colour(size):
    against_peers(COLOUR_PHOTOGRAPHS, size, colour=True)


def judged(selection, truth, family="patch"):
    """The decibels lost to the family's best h, whether the interval holds that h, and whether it is reliable."""
    fit_at = selection.at
    if family == "patch":  # `at` would repeat the costly stages for every h.
        fit_at = rgcv.family(family).bind(selection.design).path(selection.data)
    best_h, best = tuned(fit_at, truth, selection.h / 5, selection.h * 5, 0.004)
    lost = max(0.0, best - psnr(selection.fit, truth))
    return lost, selection.contains(best_h), selection.verdict == "reliable"


def choices(size):
    rows = []
    for family in FAMILIES:
        for given in (False, True):
            results = [
                judged(rgcv.denoise(y, family, sigma=sigma if given else None, workers=1), truth, family)
                for _, sigma, truth, y in cases(PHOTOGRAPHS, size)
            ]
            lost, covered, reliable = np.transpose(results)
            broken = int(np.sum(reliable * (lost > 0.25)))
            shares = f"{covered.mean():.0%}", f"{reliable.mean():.0%}"
            rows.append([family, "given" if given else "blind", lost.mean(), lost.max(), *shares, broken])
    header = [
        "family",
        "sd",
        "mean dB lost",
        "worst",
        "covered",
        "reliable",
        "reliable but over 0.25 dB lost",
    ]
    print_table(header, rows)


def real(size, folder="noisy"):
    """Whole pictures from microscopes and cameras, against their low-noise references."""
    rows = []
    for path in sorted((SHARED / "data" / folder).glob("*_noisy.*")):
        y, truth = (io.imread(str(path).replace("_noisy.", end)) / 255 for end in ("_noisy.", "_ref."))
        selection = rgcv.denoise(y, channel_axis=channel_axis(y), workers=1)
        ours = psnr(selection.fit, truth)
        scores = [psnr(y, truth), tuned_tv(y, truth, 0.01, 0.3), ours, ours + judged(selection, truth)[0]]
        scores.append(np.sqrt(selection.risk / np.mean((selection.fit - truth) ** 2)))
        rows.append(
            (f"{path.stem.removesuffix('_noisy')}: {selection.noise.name}, {selection.verdict}", scores)
        )
    if rows:
        print_scores(
            ["PSNR", "input", "tuned TV", "rgcv, blind", "rgcv, best h", "stated / true error"], rows
        )


def cameras(size):
    real(size, "cameras")


if __name__ == "__main__":
    tables = {table.__name__: table for table in (white, colour, choices, real, cameras)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["white", "real"], help=", ".join(tables))
    parser.add_argument("--size", type=int, default=256)
    arguments = parser.parse_args()
    for name in arguments.tables:
        tables[name](arguments.size)
