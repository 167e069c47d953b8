"""A smoother has the capabilities that it means to have, and no others."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

import rgcv_framework as rgcv
from rgcv_framework.testing import check_family

Y = np.sin(np.arange(200) / 15) + np.random.default_rng(0).normal(0, 0.3, 200)


class Blur:
    """Its upper bound is far too low for `Y`, which the verdict must say."""

    name, bounds = "blur-of-mine", (0.5, 1.5)

    def bind(self, design):
        return self

    def apply(self, v, h):
        return ndimage.gaussian_filter(v, h)


@pytest.mark.parametrize(
    "members",
    [
        {"steps": 10},
        {"path": "w.npy"},
        {"path": Path("w.npy"), "trace": [], "diagonal": np.ones(3), "grow": True, "reach": 2.5},
        {"limit": 3.0},
        {"floors": 2, "parameter_names": "width", "period": 365.25, "perturbation": None},
        {"smooth_in_h": "", "costly": 7, "linear": lambda self: False},
        {"solve": lambda self, matrix: 1 / 0, "findings": lambda self: 1 / 0},
        {"forward": 1, "adjoint": 2, "first_h": 1.0, "has_failed": False},
    ],
    ids=", ".join,
)
def test_a_member_that_only_shares_a_name_changes_nothing(members):
    plain, chosen = (rgcv.select(Y, kind, replicates=20) for kind in (Blur, type("Mine", (Blur,), members)))
    assert plain.verdict == "unreliable"
    assert chosen.to_dict() == plain.to_dict()
    assert chosen.solution is None


class Solver(Blur):
    limit = "all that I allow"
    solve = lambda self, data, strength, scale=2: scale * self.apply(data, strength)  # noqa: E731


def test_a_capability_may_name_its_arguments_freely():
    chosen = pickle.loads(pickle.dumps(rgcv.select(Y, Solver, replicates=20)))
    np.testing.assert_allclose(chosen.solution, 2 * chosen.fit)
    assert any("all that I allow" in reason for reason in chosen.reasons)


def test_the_kit_names_a_method_that_is_not_used():
    with pytest.warns(UserWarning, match="`predict` .* not used"):
        check_family(type("Mine", (Blur,), {"predict": lambda self, v, h, x: v}), Y[:40])


def test_backfitting_has_no_solution():
    x = np.random.default_rng(1).random((60, 2))
    assert rgcv.additive(x, Y[:60], "backfitting", replicates=0).solution is None


def test_a_familys_own_draws_follow_rng():
    x = np.random.default_rng(1).random((60, 2))
    edf = [
        rgcv.additive(
            x,
            np.sin(5 * x).sum(axis=1) + Y[:60],
            "backfitting",
            bounds=(1e-3, 1.0001e-3),
            replicates=0,
            rng=rng,
        ).edf
        for rng in (1, 1, 2)
    ]
    assert edf[0] == edf[1]
    assert 1e-3 < abs(edf[2] - edf[0]) < 0.5
