"""Deblurring against its peer and its best h; coverage of the interval; and how that carries over to the solution."""

import numpy as np
from scipy import ndimage, optimize, sparse
from skimage import restoration

import rgcv_framework as rgcv
from benchmarks.harness import photograph, print_table, psnr

PICTURES = ("camera", "astronaut", "coins", "chelsea")
SIDE, MARGIN = 200, 16


def gaussian(sd):
    line = np.exp(-0.5 * (np.arange(-round(4 * sd), round(4 * sd) + 1) / sd) ** 2)
    return np.outer(line, line) / line.sum() ** 2


def best_h(loss, h, reach=3.0):
    """The h that minimises a loss, and that loss."""
    logs = np.log(h) + np.array([-reach, reach])
    found = optimize.minimize_scalar(lambda log: loss(np.exp(log)), bounds=logs, options={"xatol": 0.02})
    return np.exp(found.x), found.fun


def deblurred(name, psf, sigma, rng):
    """The gains in dB over the input and the peer, and the shortfall from the best h."""
    scene = photograph(name)
    frame = tuple(slice(start := max((n - SIDE) // 3, MARGIN), start + SIDE) for n in scene.shape)
    truth, y = scene[frame], ndimage.convolve(scene, psf)[frame] + sigma * rng.normal(size=(SIDE, SIDE))
    selection = rgcv.deconvolve(y, psf, replicates=0, workers=1)
    smoother, ours = selection.study.problem.smoother, psnr(selection.solution, truth)
    peer = restoration.unsupervised_wiener(y, psf, clip=False, rng=rng)[0]
    best = -best_h(lambda h: -psnr(smoother.solve(y, h), truth), selection.h)[1]
    return ours - psnr(y, truth), ours - psnr(peer, truth), max(best - ours, 0.0)


def deblurring():
    rng = np.random.default_rng(0)
    blurs = {
        "Gaussian 1.2": gaussian(1.2),
        "Gaussian 2": gaussian(2),
        "one-sided, 9 px": np.array([[0] * 8 + [1 / 9] * 9]),
    }
    for blur, psf in blurs.items():
        for sigma in (0.01, 0.03):
            over_input, over_peer, short = np.transpose(
                [deblurred(name, psf, sigma, rng) for name in PICTURES]
            )
            yield blur, sigma, over_input.mean(), over_input.min(), over_peer.min(), short.mean(), short.max()


def operator_case(n, width, penalty=None, **options):
    t = np.linspace(0, 1, n)
    unknown = np.sin(9 * t) + (t > 0.5) + np.exp(-(((t - 0.2) / 0.02) ** 2))
    K = sparse.csr_array(ndimage.gaussian_filter1d(np.eye(n), width, axis=0))
    exact = rgcv.family("operator", K=K, penalty=penalty, matrix_free=False)

    def draw(rng):
        y = K @ unknown + 0.05 * rng.normal(size=n)
        return y, K @ unknown, rgcv.regularize(K, y, penalty, sigma=0.05, rng=rng, workers=1, **options)

    noise = rgcv.WhiteNoise(shape=(n,), sigma=0.05)
    return draw, exact.bind(rgcv.Design(shape=(n,), noise=noise)), unknown


def grid_case(side):
    truth = np.sin(np.arange(side) / 4) * np.cos(np.arange(side)[:, None] / 6)

    def draw(rng):
        y = truth + 0.3 * rng.normal(size=truth.shape)
        y[rng.random(y.shape) < 0.3] = y[10:20, 8:16] = np.nan
        selection = rgcv.select(y, "tikhonov", sigma=0.3, rng=rng, workers=1)
        return np.nan_to_num(y), np.where(np.isnan(y), np.nan, truth), selection

    return draw, None, None


def surface_case(n):
    def draw(rng):
        x = rng.random((n, 2))
        truth = np.sin(5 * x[:, 0]) * np.cos(4 * x[:, 1]) + np.exp(-40 * np.sum((x - 0.6) ** 2, axis=1))
        y = truth + 0.2 * rng.normal(size=n)
        return y, truth, rgcv.smooth(x, y, sigma=0.2, rng=rng, workers=1)

    return draw, None, None


def outcome(draw, exact, unknown, rng):
    """For the data's space and then the solution's: whether the interval covers, and the loss over the least.

    The verdict comes first, and whether the choice lost more than the tolerance last.
    """
    y, truth, selection = draw(rng)
    smoother = exact or selection.study.problem.smoother
    losses = [lambda h: np.nanmean((smoother.apply(y, h) - truth) ** 2)]
    if unknown is not None:
        losses.append(lambda h: np.mean((smoother.solve(y, h) - unknown) ** 2))
    result = []
    for loss in losses:
        h, least = best_h(loss, selection.h, reach=7.0)
        result += [selection.contains(h), loss(selection.h) / least]
    return [selection.verdict == "reliable", *result, result[1] > 1 + selection.study.problem.tolerance]


def coverage():
    bends = sparse.diags_array([1.0, -2.0, 1.0], offsets=[0, 1, 2], shape=(198, 200))
    cases = {
        "operator, identity, factorised": (operator_case(200, 3.0), 200),
        "operator, identity, Krylov": (operator_case(300, 2.0, matrix_free=True), 100),
        "operator, second differences": (operator_case(200, 3.0, bends), 200),
        "40 x 40 grid, 33% missing": (grid_case(40), 60),
        "300 scattered points": (surface_case(300), 200),
    }
    for name, (case, count) in cases.items():
        rng = np.random.default_rng(1)
        yield name, np.array([outcome(*case, rng) for _ in range(count)], dtype=float).T


def main():
    print("Photographs, blurred and then cropped; the noise level is read from the picture. All in dB.\n")
    header = ["blur", "noise", "mean gain", "least gain", "least lead over unsupervised_wiener"]
    print_table([*header, "mean below best h", "most below best h"], deblurring())
    results = dict(coverage())
    print("The 95% interval, with sigma given.\n")
    print_table(
        ["case", "data sets", "covers", "reliable", "reliable but over tolerance"],
        (
            (name, len(reliable), covers.mean(), reliable.mean(), int(reliable @ over))
            for name, (reliable, covers, *_, over) in results.items()
        ),
    )
    print("The same interval and choice, judged by the error of the solution.\n")
    print_table(
        ["case", "covers", "median loss over least", "90th percentile", "worst if reliable"],
        (
            (name, rows[3].mean(), *np.quantile(rows[4], [0.5, 0.9]), rows[4][rows[0] > 0].max(initial=1.0))
            for name, rows in results.items()
            if len(rows) > 4
        ),
    )


if __name__ == "__main__":
    main()
