"""The solution of an inverse problem, against the truth and against plain forms of each method."""

import numpy as np
import pytest
from scipy import ndimage, optimize, sparse
from skimage import data, restoration

import rgcv_framework as rgcv
from rgcv_framework.engine.evaluators import cropped
from rgcv_framework.engine.solution import shapes
from rgcv_framework.engine.solution.evidence import ModalData

PSF = ndimage.gaussian_filter(np.pad([[1.0]], 6), 1.5)


def error(values, truth):
    return np.mean((values - truth) ** 2)


def spots(side, count, flux, width, background):
    rng, field = np.random.default_rng(0), np.zeros((side, side))
    field[tuple(rng.integers(8, side - 8, size=(2, count)))] = flux
    truth = background + ndimage.gaussian_filter(field, width)
    return truth, rng.poisson(ndimage.convolve(truth, PSF)).astype(float)


@pytest.mark.parametrize("matrix_free", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_the_choice_suits_the_solution_where_the_best_fit_does_not(seed, matrix_free):
    K, truth = np.tri(120) / 120, np.sin(np.linspace(0, 5, 120))
    y = K @ truth + np.random.default_rng(seed).normal(0, 0.003, 120)
    chosen = rgcv.regularize(
        K, y, sigma=0.003 if matrix_free else None, matrix_free=matrix_free, replicates=50
    )
    errors = [
        error(np.linalg.solve(K.T @ K + h * np.eye(120), K.T @ y), truth) for h in np.logspace(-6, -1, 40)
    ]
    assert error(chosen.solution, truth) < 1.2 * min(errors)
    by_gcv = rgcv.regularize(K, y, criterion="gcv")
    assert error(by_gcv.solution, truth) > 1.5 * min(errors)
    assert by_gcv.verdict != "reliable"


def test_a_solution_that_the_data_do_not_determine_is_not_reliable():
    t = (np.arange(80) + 0.5) / 80
    K = np.exp(np.pi / 2 * t[:, None] * np.cos(np.pi * t)) / 80
    ys = K @ np.sin(np.pi * t) + np.random.default_rng(0).normal(0, 0.01, (4, 80))
    chosen = [rgcv.regularize(K, y) for y in ys]
    assert all(each.verdict != "reliable" for each in chosen)
    assert any("cannot tell" in each.reasons[0] for each in chosen)


@pytest.mark.parametrize("matrix_free", [False, True])
def test_faint_noise_is_not_taken_for_none(matrix_free):
    t = (np.arange(120) + 0.5) / 120
    K, truth = np.tri(120) / 120, np.sin(2 * np.pi * t) + t
    for seed in range(3):
        y = K @ truth + np.random.default_rng(seed).normal(0, 3e-4, 120)
        least = min(
            error(np.linalg.solve(K.T @ K + h * np.eye(120), K.T @ y), truth) for h in np.logspace(-7, -3, 30)
        )
        assert error(rgcv.regularize(K, y, matrix_free=matrix_free).solution, truth) < 1.2 * least


def test_the_leading_modes_of_a_large_operator_serve_as_all_would():
    t = np.linspace(0, 1, 400)
    K = 1 / (1 + ((t[:, None] - t) / 0.05) ** 2)
    y = K @ np.sin(7 * t) + np.random.default_rng(0).normal(0, 0.3, 400)
    whole, leading = (rgcv.regularize(K, y, matrix_free=choice) for choice in (False, True))
    assert leading.h == pytest.approx(whole.h, rel=0.15)


def test_a_gaussian_priors_draws_and_evidence_are_those_of_dense_algebra(monkeypatch):
    rng = np.random.default_rng(0)
    K, basis, sds = rng.normal(size=(9, 6)), rng.normal(size=(6, 8)), rng.random(8)
    problem = rgcv.regularize(K, y := rng.normal(size=9), sigma=0.5, replicates=0).study.problem
    observed = ModalData.of(problem, problem.capabilities.solution_modes(6), rng)
    monkeypatch.setattr(shapes, "LOG_RATIOS", np.log([np.linalg.norm(K @ basis * sds, 2) ** 2 / 0.25]))
    found = shapes._gaussian(
        observed, lambda amplitudes: amplitudes @ basis.T, observed.modes.rows @ basis, sds
    )
    prior = (basis * sds**2) @ basis.T
    marginal = K @ prior @ K.T + 0.25 * np.eye(9)
    gain, draws = prior @ K.T @ np.linalg.inv(marginal), found.draw(40_000)
    np.testing.assert_allclose(draws.mean(axis=0), gain @ y, atol=0.01)
    np.testing.assert_allclose(np.cov(draws.T), prior - gain @ K @ prior, atol=0.005)
    expected = -(np.linalg.slogdet(marginal / 0.25)[1] + y @ np.linalg.solve(marginal, y)) / 2
    assert found.log_evidence == pytest.approx(expected)


def test_a_spiky_non_negative_fit_does_not_vouch_for_itself():
    t = (np.arange(60) + 0.5) / 60
    K, truth = np.exp(-0.5 * ((t[:, None] - t) / 0.02) ** 2), np.maximum(np.sin(9 * t) + (t > 0.5), 0)
    for seed in range(3):
        y = K @ truth + np.random.default_rng(seed).normal(0, 0.02, 60)
        chosen = rgcv.regularize(K, y, nonnegative=True, replicates=50)
        stacks = (np.vstack([K, root * np.eye(60)]) for root in np.logspace(-3, 0, 20))
        least = min(error(optimize.nnls(each, np.pad(y, (0, 60)))[0], truth) for each in stacks)
        assert error(chosen.solution, truth) < 1.3 * least
        assert chosen.verdict != "unreliable"


def spikes():
    K, truth = ndimage.gaussian_filter1d(np.eye(60), 2, axis=0), np.zeros(60)
    truth[[10, 16, 40]] = 1, 2, 1.5
    return K, truth, K @ truth + np.random.default_rng(0).normal(0, 0.01, 60)


def test_non_negativity_sharpens_spikes():
    K, truth, y = spikes()
    bounded = rgcv.regularize(K, y, nonnegative=True, replicates=50)
    assert bounded.solution.min() >= 0
    assert error(bounded.solution, truth) < 0.5 * error(rgcv.regularize(K, y).solution, truth)


@pytest.mark.parametrize("matrix_free", [False, True])
def test_the_non_negative_solution_is_the_constrained_minimum(matrix_free):
    K, _, y = spikes()
    slopes, roots = np.diff(np.eye(60), axis=0), np.linspace(1, 2, 60)
    family = rgcv.family(
        "operator", K=K, penalty=sparse.csr_array(slopes), nonnegative=True, matrix_free=matrix_free
    )
    design = rgcv.Design(shape=(60,), weights=roots**2, noise=rgcv.WhiteNoise(shape=(60,), sigma=0.01))
    stacked, right = np.vstack([roots[:, None] * K, 0.1 * slopes]), np.append(roots * y, np.zeros(59))
    expected = optimize.lsq_linear(stacked, right, (0, np.inf), "bvls").x
    np.testing.assert_allclose(family.bind(design).solve(y, 0.01), expected, atol=1e-4)


def test_h_stands_for_that_many_plain_iterations():
    truth, y = spots(64, 12, 3000, 1.2, 0)
    ours = rgcv.deconvolve(y, PSF, family="richardson-lucy", h=1 / 40, replicates=0).solution
    distances = [
        error(ours, restoration.richardson_lucy(y, PSF, count, clip=False)) for count in (10, 40, 160)
    ]
    assert np.argmin(distances) == 1
    assert distances[1] < 0.02 * error(y, truth)


@pytest.mark.parametrize(("width", "background"), [(0, 2), (1.2, 0), (1.2, 10)])
def test_photon_images_match_the_best_stopped_peer(width, background):
    truth, y = spots(64, 12, 3000, width, background)
    chosen = rgcv.deconvolve(y, PSF)
    peer = min(error(restoration.richardson_lucy(y, PSF, 2**k, clip=False), truth) for k in range(3, 9))
    assert any("'richardson-lucy' was picked" in reason for reason in chosen.reasons)
    assert error(chosen.solution, truth) < 1.15 * peer
    assert chosen.solution.min() >= 0
    assert chosen.solution.sum() == pytest.approx(y.sum(), rel=0.01)
    assert chosen.verdict != "unreliable"


def test_a_cameras_gain_black_level_and_read_noise_are_allowed_for():
    truth, counts = spots(96, 30, 3000, 1.0, 1)
    y = 100 + 2.5 * counts + np.random.default_rng(1).normal(0, 4, truth.shape)
    chosen, plain = rgcv.deconvolve(y, PSF), rgcv.deconvolve(counts, PSF)
    assert chosen.noise.parameters()["gain"] == pytest.approx(2.5, rel=0.2)
    assert error((chosen.solution - 100) / 2.5, truth) < 1.5 * error(plain.solution, truth)


def test_a_crop_chooses_about_as_well_as_the_whole(monkeypatch):
    truth, y = spots(128, 90, 2000, 1.2, 3)
    whole = rgcv.deconvolve(y, PSF)
    monkeypatch.setattr(cropped, "PLANE_SAMPLES", 64**2)
    part = rgcv.deconvolve(y, PSF)
    assert any("crop of 64 x 64" in reason for reason in part.reasons)
    assert error(part.solution, truth) < 1.1 * error(whole.solution, truth)
    assert part.edf == pytest.approx(whole.edf, rel=0.4)


def test_photographs_get_patches_which_beat_the_quadratic_penalty(tmp_path):
    scene = data.camera()[80:164, 190:274] / 255
    truth = scene[10:-10, 10:-10]
    y = ndimage.convolve(scene, PSF)[10:-10, 10:-10] + np.random.default_rng(0).normal(0, 0.01, truth.shape)
    chosen = rgcv.deconvolve(y, PSF)
    assert any("'patch' was picked" in reason for reason in chosen.reasons)
    assert error(chosen.solution, truth) < 0.9 * error(rgcv.deconvolve(y, PSF, order=2).solution, truth)
    chosen.save(tmp_path / "settings.json")
    np.testing.assert_allclose(rgcv.load(tmp_path / "settings.json").apply(y), chosen.solution, atol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "wiener"}, "unknown family"),
        ({"family": "patch", "order": 1}, "option of the family 'tikhonov'"),
        ({"background": -1}, "not negative"),
    ],
)
def test_options_that_do_not_go_together_are_refused(options, message):
    with pytest.raises(rgcv.InputError, match=message):
        rgcv.deconvolve(spots(32, 3, 100, 1, 1)[1], PSF, **options)
