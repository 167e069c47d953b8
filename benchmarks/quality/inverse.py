"""Deconvolution beside its peers, the solutions of classical problems, and the coverage of the interval."""

import sys

import numpy as np
from scipy import ndimage, optimize, sparse

import rgcv_framework as rgcv
from benchmarks.harness import photograph, print_table, psnr
from benchmarks.quality.classical import least_error, least_non_negative_error, problems
from benchmarks.quality.photon_scenes import KINDS, best_peer, counted, gaussian_psf

PICTURES = ("camera", "astronaut", "coins", "chelsea")
SIDE, MARGIN = 200, 16
NOISES = (0.001, 0.01, 0.05)


def best_h(loss, h, reach=3.0):
    """The h that minimises a loss, and that loss."""
    logs = np.log(h) + np.array([-reach, reach])
    found = optimize.minimize_scalar(lambda log: loss(np.exp(log)), bounds=logs, options={"xatol": 0.02})
    return np.exp(found.x), found.fun


def judged(selection, truth):
    """The solution's error over the best h's, whether the interval covers that h, and whether it is reliable."""
    problem = selection.study.problem
    solutions = problem.smoother.solutions(problem.y)
    hs = np.clip(selection.h * 2 ** np.arange(-3, 3.1, 0.25), *problem.bounds[0])
    errors = [np.mean((solutions(h) - truth) ** 2) for h in hs]
    covers = selection.contains(hs[np.argmin(errors)])
    return np.mean((selection.solution - truth) ** 2) / min(errors), covers, selection.verdict == "reliable"


def about_choices(ratios, covers, reliable):
    broken = int(reliable @ (ratios > 1.06))
    return 10 * np.log10(ratios).mean(), covers.mean(), f"{broken} of {reliable.sum():.0f}"


def photon_rows():
    rng = np.random.default_rng(0)
    for shape, psf in [((96, 96), gaussian_psf(1.8, 1.8)), ((20, 40, 40), gaussian_psf(1.5, 1.2, 1.2))]:
        for is_cut in (False, True):
            for kind in KINDS:
                rows = []
                for peak in (30, 300, 3000):
                    truth, y = counted(kind, shape, psf, peak, rng, is_cut=is_cut)
                    selection = rgcv.deconvolve(y, psf, workers=1)
                    solution = selection.solution
                    lead = 10 * np.log10(best_peer(y, psf, truth)[0] / np.mean((solution - truth) ** 2))
                    flux = 100 * abs(solution.sum() / truth.sum() - 1)
                    rows.append([lead, flux, np.sum(solution < 0), *judged(selection, truth)])
                leads, flux, negative, *choices = np.transpose(rows)
                name = f"{len(shape)}-D {kind}, {'cut' if is_cut else 'whole'}"
                yield (
                    name,
                    *leads.round(2),
                    flux.max().round(2),
                    int(negative.sum()),
                    *about_choices(*choices),
                )


def photons():
    header = ["scene", "lead at 30", "at 300", "at 3,000", "worst flux error, %", "negative values"]
    print_table([*header, "below best h", "covers", "reliable but over tolerance"], photon_rows())


def deblurred(name, psf, sigma, rng):
    """The gains in dB over the input and over the quadratic penalty, and how good the choice is."""
    scene = photograph(name)
    frame = tuple(slice(start := max((n - SIDE) // 3, MARGIN), start + SIDE) for n in scene.shape)
    truth, y = scene[frame], ndimage.convolve(scene, psf)[frame] + sigma * rng.normal(size=(SIDE, SIDE))
    selection = rgcv.deconvolve(y, psf, workers=1)
    quadratic = rgcv.deconvolve(y, psf, order=2, criterion="cl", replicates=0, workers=1)
    ours = psnr(selection.solution, truth)
    return ours - psnr(y, truth), ours - psnr(quadratic.solution, truth), *judged(selection, truth)


def photograph_rows():
    rng = np.random.default_rng(0)
    blurs = {
        "Gaussian 1.2": gaussian_psf(1.2, 1.2),
        "Gaussian 2": gaussian_psf(2, 2),
        "one-sided, 9 px": np.array([[0] * 8 + [1 / 9] * 9]),
    }
    for blur, psf in blurs.items():
        for sigma in (0.01, 0.03):
            gains, leads, *choices = np.transpose([deblurred(name, psf, sigma, rng) for name in PICTURES])
            yield blur, sigma, gains.mean(), leads.mean(), leads.min(), *about_choices(*choices)


def photographs():
    header = ["blur", "noise", "mean gain", "mean lead over tikhonov", "least lead"]
    print_table([*header, "below best h", "covers", "reliable but over tolerance"], photograph_rows())


def solved(K, unknown, noise, rng, **options):
    clean = K @ unknown
    y = clean + noise * np.sqrt(np.mean(clean**2)) * rng.normal(size=len(clean))
    selection = rgcv.regularize(K, y, workers=1, **options)
    least, h = (least_non_negative_error if "nonnegative" in options else least_error)(K, y, unknown)
    return (
        np.sum((selection.solution - unknown) ** 2) / least,
        selection.contains(h),
        selection.verdict == "reliable",
    )


def classical():
    rng = np.random.default_rng(1)
    results = {
        name: np.array([solved(*problem, noise, rng) for noise in NOISES * 12]).T
        for name, problem in problems().items()
    }
    results["all"] = np.hstack(list(results.values()))
    for option, lowest in (("matrix_free", -np.inf), ("nonnegative", 0.0)):
        results[f"all, `{option}`"] = np.transpose(
            [
                solved(K, np.maximum(unknown, lowest), noise, rng, **{option: True})
                for K, unknown in problems(60).values()
                for noise in NOISES
            ]
        )
    print_table(
        [
            "problem",
            "median error over least",
            "95% point",
            "covers",
            "reliable",
            "reliable but over tolerance",
        ],
        (
            (
                name,
                *np.quantile(ratios, [0.5, 0.95]),
                covers.mean(),
                reliable.mean(),
                int(reliable @ (ratios > 1.5)),
            )
            for name, (ratios, covers, reliable) in results.items()
        ),
    )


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
    """Whether it is reliable, whether the interval covers, and whether the choice lost more than the tolerance."""
    y, truth, selection = draw(rng)
    smoother = exact or selection.study.problem.smoother

    def loss(h):
        return np.nanmean(
            (smoother.apply(y, h) - truth if unknown is None else smoother.solve(y, h) - unknown) ** 2
        )

    h, least = best_h(loss, selection.h, reach=7.0)
    is_over = loss(selection.h) / least > 1 + selection.study.problem.tolerance
    return selection.verdict == "reliable", selection.contains(h), is_over


def coverage_rows():
    bends = sparse.diags_array([1.0, -2.0, 1.0], offsets=[0, 1, 2], shape=(198, 200))
    cases = {
        "operator, identity, factorised": (operator_case(200, 3.0), 100),
        "operator, identity, Krylov": (operator_case(300, 2.0, matrix_free=True), 30),
        "operator, second differences": (operator_case(200, 3.0, bends), 100),
        "40 x 40 grid, 33% missing": (grid_case(40), 60),
        "300 scattered points": (surface_case(300), 200),
    }
    for name, (case, count) in cases.items():
        rng = np.random.default_rng(1)
        reliable, covers, over = np.array([outcome(*case, rng) for _ in range(count)], dtype=float).T
        yield name, count, covers.mean(), reliable.mean(), int(reliable @ over)


def coverage():
    print_table(["case", "data sets", "covers", "reliable", "reliable but over tolerance"], coverage_rows())


if __name__ == "__main__":
    for table in (classical, photographs, photons, coverage):
        if table.__name__ in sys.argv[1:] or not sys.argv[1:]:
            table()
