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


@pytest.mark.parametrize("known", [True, False])
def test_interval_error_risk_regret_and_band_are_calibrated(known):
    grid = np.geomspace(1, 12, 120)
    noise = rgcv.WhiteNoise(shape=(N,), sigma=0.3, known=known)
    rows = []
    for seed in range(200):
        y = noisy(seed)
        chosen = rgcv.select(y, "kernel", noise=noise, rng=seed)
        losses = [np.mean((ndimage.gaussian_filter(y, h) - TRUTH) ** 2) for h in grid]
        best, loss, (low, high) = grid[np.argmin(losses)], np.mean((chosen.fit - TRUTH) ** 2), chosen.band()
        covered = chosen.contains(best), chosen.contains(best, 0.8), np.mean((low < TRUTH) & (high > TRUTH))
        exceeded = loss / min(losses) - 1 > chosen.excess()
        rows.append(
            (
                *covered,
                chosen.h - best,
                chosen.sd,
                chosen.risk,
                loss,
                chosen.regret,
                loss - min(losses),
                exceeded,
            )
        )
    wide, narrow, band, errors, sd, risk, loss, regret, lost, exceeded = np.transpose(rows)
    assert 0.91 <= wide.mean() <= 0.99
    assert 0.72 <= narrow.mean() <= 0.88
    assert 0.92 <= band.mean() <= 0.98
    assert sd.mean() == pytest.approx(errors.std(), rel=0.2)
    assert risk.mean() == pytest.approx(loss.mean(), rel=0.2)
    assert 1 / 1.5 < regret.mean() / lost.mean() < 1.5
    assert exceeded.mean() <= 0.05


def test_probes_are_not_the_users_own_noise():
    chosen = rgcv.select(
        noisy(0), lambda v, h: ndimage.gaussian_filter(v, h), bounds=(1, 20), sigma=0.3, rng=0
    )
    probes = np.array([chosen.study.problem.probe(index) for index in range(200)])
    assert np.abs(np.corrcoef(noisy(0) - TRUTH, probes)[0, 1:]).max() < 0.3


def test_parsimonious_and_detailed_lie_either_side_at_a_cost():
    chosen = rgcv.select(noisy(1), "kernel", sigma=0.3)
    smoother, rougher = chosen.parsimonious(), chosen.detailed()
    assert (rougher.h, smoother.h) == pytest.approx(np.quantile(chosen.choices.rand, [0.16, 0.84]), rel=1e-3)
    assert smoother.edf < chosen.edf < rougher.edf
    assert chosen.regret < min(smoother.regret, rougher.regret) < 4 * chosen.regret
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
