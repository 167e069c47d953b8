"""The paper's formulas, against its own definitions and limit laws."""

import numpy as np
import pytest
from scipy import ndimage

from rgcv_framework import Terms
from rgcv_framework.engine import girard

# The constants of Theorem 2.1, with C_3 = n = 1.
B2, V1, V2 = 0.7, 0.6, 1.5


@pytest.mark.parametrize("known", [True, False])
def test_the_augmented_criteria_are_equations_1_12_and_1_13(known):
    rng, n, sigma = np.random.default_rng(0), 30, 0.4
    y, u, probe = rng.normal(size=n), rng.random(n), rng.normal(size=n)
    a, pilot = ndimage.gaussian_filter1d(np.eye(n), 2.0), ndimage.gaussian_filter(y, 3.0)
    rss, star = u @ (y - a @ y) ** 2, sigma * probe
    optimism = (u * star) @ (a @ (pilot + star) - pilot)
    expected = rss + 2 * optimism if known else rss / (1 - optimism / (u @ star**2)) ** 2

    trace = girard.augmented_trace((u * probe) @ a @ probe, (u * probe) @ (a @ pilot - pilot), sigma**2)
    plain = Terms(rss=rss, edf=np.nan, n=u.sum(), variance=sigma**2)
    terms = girard.randomized(plain, trace, np.array([u @ probe**2]), known=known)
    assert (terms.cl if known else terms.gcv).item() == pytest.approx(expected / u.sum())


def test_the_two_kinds_of_replicate_recover_the_limit_laws():
    normals = np.random.default_rng(0).standard_normal((2, 400_000))
    # Theorems 2.2 and 4.1.
    rand, aug = np.sqrt([[V2], [V2 + B2 + V1 / 2]]) * normals
    assert girard.debiased(rand.var(), aug.var(), V1 / V2) == pytest.approx(B2 + V2, rel=0.01)
    regrets = [girard.regret_from_median(kind**2 / 2) for kind in (rand, aug)]
    assert girard.debiased(*regrets, V1 / V2) == pytest.approx((B2 + V2) / 2, rel=0.02)
    assert girard.risk_correction(regrets[0], V1 / V2) == pytest.approx(
        (B2 + V2) / 2 - (B2 + V1) / 2, rel=0.02
    )
    assert girard.regret_from_median(np.sum(normals**2, axis=0), 2) == pytest.approx(2, rel=0.01)
