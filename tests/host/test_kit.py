from dataclasses import dataclass

import numpy as np
import pytest
from scipy import ndimage

import rgcv_framework as rgcv
from rgcv_framework.registry import registry
from rgcv_framework.testing import check_criterion, check_family, check_noise_model, check_term

CHECKS = {
    "family": check_family,
    "criterion": check_criterion,
    "noise model": check_noise_model,
    "term": check_term,
}


@pytest.mark.filterwarnings("error:the family")
@pytest.mark.parametrize("entry", registry().entries, ids=lambda entry: entry.name)
def test_every_built_in_keeps_its_contract(entry):
    assert entry.fault is None
    CHECKS[entry.kind](entry.factory)


class Gaussian:
    name, bounds = "mine", (0.3, 9.0)

    def bind(self, design):
        return self

    def apply(self, v, h):
        return ndimage.gaussian_filter(v, h)


@pytest.mark.parametrize(
    ("members", "complaint"),
    [
        ({"name": None}, "name"),
        ({"bounds": (2, 1)}, "low below high"),
        ({"apply": lambda self, v, h: ndimage.gaussian_filter(v, h, output=v)}, "modified its input"),
        ({"apply": lambda self, v, h: ndimage.gaussian_filter(v, 1 / h)}, "smooth more"),
        ({"apply": lambda self, v, h: v[1:]}, "shape"),
        (
            {
                "apply": lambda self, v, h: np.tanh(ndimage.gaussian_filter(v / 9, h) ** 3 * 900),
                "linear": True,
            },
            "linear",
        ),
        ({"trace": lambda self, h: 3.0}, "trace"),
        ({"diagonal": lambda self, h: np.ones(40)}, "diagonal"),
        ({"apply_block": lambda self, block, h: ndimage.gaussian_filter(block, h)}, "apply_block"),
        ({"path": lambda self, v: lambda h: v}, "path"),
        ({"reach": lambda self, h: 0}, "reach"),
        ({"handles_missing": True}, "handles_missing"),
    ],
)
def test_a_faulty_family_is_caught(members, complaint):
    check_family(Gaussian)
    with pytest.raises(AssertionError, match=complaint):
        check_family(type("Faulty", (Gaussian,), members))


@pytest.mark.parametrize(
    ("score", "complaint"),
    [
        (lambda terms: terms.rss, "end of the range"),
        (lambda terms: terms.cl, '"level"'),
        (lambda terms: terms.rss + 0.02 * terms.edf, "units"),
        (lambda terms: terms.loo_rss / terms.n, "TypeError"),
    ],
)
def test_a_faulty_criterion_is_caught(score, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check_criterion(type("Faulty", (), {"name": "mine", "score": staticmethod(score)}))


def test_a_noise_model_whose_draws_are_too_weak_is_caught():
    @dataclass(frozen=True, kw_only=True)
    class Blurred(rgcv.Noise):
        def texture(self, shape, rng):
            return ndimage.gaussian_filter(rng.standard_normal(shape), 1.0)

    class Model:
        name = "blurred"

        def fit(self, y, layout):
            return Blurred(shape=y.shape, sigma=0.1)

    with pytest.raises(AssertionError, match="root mean square"):
        check_noise_model(Model)
