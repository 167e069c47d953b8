"""The accuracy estimates, against simulations with a known truth."""

import json
import pickle
import runpy

import numpy as np
import pytest
from scipy import ndimage

import rgcv_framework as rgcv
from support import ROOT

N = 300
TRUTH = np.sin(6 * np.pi * np.linspace(0, 1, N))


def noisy(seed):
    return TRUTH + 0.3 * np.random.default_rng(seed).normal(size=N)


def test_the_spreads_of_girards_table_8_1():
    example = runpy.run_path(str(ROOT / "examples" / "girard_tables.py"))
    rows, coverage = example["simulate"](0.0015, 128, 80)
    published = np.array(example["PAPER"][0.0015, 128])[:, 0]
    assert rows.mean(axis=0)[[0, 1, 3, 4, 6]] == pytest.approx(published[[0, 1, 3, 4, 6]], rel=0.1)
    assert coverage >= 0.9


@pytest.fixture(scope="module", params=["cl", "gcv", "steady"])
def simulation(request):
    """For many data sets: the choices, the best h, and the least loss."""
    data, grid = np.array([noisy(seed) for seed in range(400)]), np.geomspace(1, 12, 120)
    losses = np.array([np.mean((ndimage.gaussian_filter1d(data, h) - TRUTH) ** 2, axis=1) for h in grid])
    noise = rgcv.WhiteNoise(shape=(N,), sigma=0.3, known=request.param == "cl")
    chosen = [
        rgcv.select(y, "kernel", noise=noise, criterion=request.param, rng=seed)
        for seed, y in enumerate(data)
    ]
    return chosen, grid[losses.argmin(axis=0)], losses.min(axis=0)


def true_losses(selections):
    return np.array([np.mean((each.fit - TRUTH) ** 2) for each in selections])


def mean_of(selections, name):
    return np.mean([getattr(each, name) for each in selections])


def test_interval_error_risk_regret_and_band_are_calibrated(simulation):
    chosen, best, least = simulation
    wide, narrow = (
        np.mean([each.contains(h, level) for each, h in zip(chosen, best, strict=True)])
        for level in (0.95, 0.8)
    )
    assert 0.92 <= wide <= 0.98
    assert 0.74 <= narrow <= 0.86
    assert (
        0.92
        <= np.mean([(low < TRUTH) & (high > TRUTH) for low, high in (each.band() for each in chosen)])
        <= 0.98
    )
    h = np.array([each.h for each in chosen])
    assert mean_of(chosen, "sd") == pytest.approx(np.sqrt(np.mean((h - best) ** 2)), rel=0.2)
    assert np.sqrt(mean_of(chosen, "log_cov")) == pytest.approx(
        np.sqrt(np.mean(np.log(h / best) ** 2)), rel=0.25
    )
    assert mean_of(chosen, "risk") == pytest.approx(true_losses(chosen).mean(), rel=0.2)
    assert 1 / 1.5 < mean_of(chosen, "regret") / np.mean(true_losses(chosen) - least) < 1.5


def test_the_excess_is_exceeded_as_often_as_it_says(simulation):
    chosen, _, least = simulation
    excess = true_losses(chosen) / least - 1
    for level, fewest, most in [(0.5, 0.44, 0.56), (0.9, 0.07, 0.13), (0.98, 0.005, 0.03)]:
        assert fewest <= np.mean(excess > [each.excess(level) for each in chosen]) <= most


def test_parsimonious_and_detailed_lie_and_cost_as_theorem_7_1_says(simulation):
    chosen, best, least = simulation
    if chosen[0].to_dict()["criterion"] == "steady":
        pytest.skip("the theorem is about C_L and GCV")
    h = np.array([each.h for each in chosen])
    # Table 3.1 has kappa = 0.7746 for the Gaussian kernel, and the upper 16% point is one sd out.
    for sign, others in [
        (1, [each.parsimonious() for each in chosen]),
        (-1, [each.detailed() for each in chosen]),
    ]:
        shift = np.mean([each.h for each in others] - h) / np.std(h - best)
        assert shift == pytest.approx(sign * 0.7746, rel=0.3)
        lost = np.mean(true_losses(others) - least)
        # Under GCV a detailed fit's stated regret is only about two thirds of its true one.
        assert (1 / 1.5 if sign > 0 else 1 / 2) < mean_of(others, "regret") / lost < 1.5
        if sign > 0:
            # (7.4). A detailed fit is far from that limit at this n: under GCV it loses over three times as much.
            assert lost < 2 * np.mean(true_losses(chosen) - least)


def test_probes_are_not_the_users_own_noise():
    chosen = rgcv.select(
        noisy(0), lambda v, h: ndimage.gaussian_filter(v, h), bounds=(1, 20), sigma=0.3, rng=0
    )
    probes = np.array([chosen.study.problem.probe(index) for index in range(200)])
    assert np.abs(np.corrcoef(noisy(0) - TRUTH, probes)[0, 1:]).max() < 0.3


def test_a_parsimonious_selection_has_its_own_fit():
    smoother = rgcv.select(noisy(1), "kernel", sigma=0.3).parsimonious()
    np.testing.assert_allclose(
        smoother.fit, ndimage.gaussian_filter(noisy(1), smoother.h, truncate=9), atol=1e-10
    )


@pytest.mark.parametrize(
    ("exact", "randomized", "kind"),
    [("cl", "rcl", 0), ("cl", "arcl", 1), ("gcv", "rgcv", 0), ("gcv", "argcv", 1)],
)
def test_one_probe_criteria_scatter_like_the_replicates(exact, randomized, kind):
    noise = rgcv.WhiteNoise(shape=(N,), sigma=0.3, known=exact == "cl")
    plain = rgcv.select(noisy(2), "kernel", criterion=exact, noise=noise, replicates=1000)
    picks = [
        rgcv.select(noisy(2), "kernel", criterion=randomized, noise=noise, replicates=0, rng=seed).h
        for seed in range(100)
    ]
    assert np.std(picks) == pytest.approx(np.std(plain.choices[kind]), rel=0.3)
    assert (
        rgcv.select(noisy(2), "kernel", criterion=randomized, noise=noise, replicates=1000).sd
        > 1.2 * plain.sd
    )


def test_a_criterion_only_chooses_h():
    plain = rgcv.select(noisy(3), "kernel", criterion="gcv")
    inflated = rgcv.select(noisy(3), "kernel", criterion=rgcv.criterion("gcv", inflation=3))
    assert inflated.h > plain.h
    assert inflated.interval() == pytest.approx(plain.interval(), rel=0.02)
    assert inflated.regret > plain.regret


def test_without_replicates_there_is_a_choice_but_no_promise():
    chosen = rgcv.select(noisy(4), "kernel", replicates=0)
    assert chosen.h == pytest.approx(rgcv.select(noisy(4), "kernel").h)
    assert chosen.verdict == "uncertain"
    assert chosen.to_dict()["interval"] is None
    with pytest.raises(rgcv.InputError, match="replicates"):
        chosen.interval()


def test_a_selection_survives_json_and_pickle():
    chosen = rgcv.select(noisy(5), "tikhonov")
    summary = json.loads(json.dumps(chosen.to_dict(), allow_nan=False))
    assert summary["interval"] == list(chosen.interval())
    assert pickle.loads(pickle.dumps(chosen)).to_dict() == summary


def test_compare_estimates_differences_of_loss_with_their_error():
    scores = []
    for seed in range(60):
        fits = [
            rgcv.select(noisy(seed), "kernel", sigma=0.3, bounds=bounds, replicates=0)
            for bounds in [(3, 3.001), (9, 9.001)]
        ]
        best, other = rgcv.compare(fits)
        losses = [np.mean((rank.selection.fit - TRUTH) ** 2) for rank in (best, other)]
        scores.append((other.difference - (losses[1] - losses[0])) / other.se)
    assert abs(np.mean(scores)) < 0.4
    assert 0.6 < np.std(scores) < 1.3


def test_compare_refuses_other_data():
    with pytest.raises(rgcv.InputError, match="same data"):
        rgcv.compare([rgcv.select(noisy(seed), "kernel") for seed in range(2)])
