"""The contract of a criterion."""

from dataclasses import replace
from typing import Any, get_args

import numpy as np

from ..contracts.criterion import Need, Terms
from ..engine.terms import take
from .common import SIGMA, blamed, configured, require, require_close


def check_criterion(criterion: Any) -> None:
    """Check that a criterion scores elementwise, uses only what it declares, and chooses sensibly in any units.

    Args:
        criterion: A registered name, a class or an instance.
    """
    criterion = configured(criterion, "criterion")
    with blamed(f"the criterion {criterion.name!r}"), np.errstate(all="ignore"):
        needs = set(getattr(criterion, "needs", ()))
        require(needs <= set(get_args(Need)), f"`needs` may hold only {', '.join(get_args(Need))}")
        terms = _shrinkage_terms(needs, 1.0)
        scores = np.asarray(criterion.score(terms))
        require(scores.shape == terms.rss.shape, "`score` must give one value for each h")
        require(np.isfinite(scores).all(), "`score` is not finite on ordinary terms")
        singly = [criterion.score(take(terms, np.array(node))) for node in range(len(scores))]
        require_close(np.array(singly), scores, "`score` must work elementwise", 1e-9)
        require(
            0 < scores.argmin() < len(scores) - 1,
            "`score` must be least at a good h, not at an end of the range",
        )
        rescaled = criterion.score(_shrinkage_terms(needs, 1e3))
        require(np.argmin(rescaled) == scores.argmin(), "the choice must not depend on the units of y")
        if "level" not in needs:
            blind = criterion.score(replace(terms, variance=4 * terms.variance))
            require_close(blind, scores, '`score` uses `variance`, so `needs` must hold "level"', 1e-9)


def _shrinkage_terms(needs: set[str], unit: float) -> Terms:
    """The expected terms of a spline-like smoother on a smooth signal."""
    n = 400
    frequencies = np.arange(n)
    powers = unit**2 * (SIGMA**2 + 100 * np.exp(-frequencies))
    gains = 1 / (1 + np.geomspace(1e-7, 10, 60)[:, None] * frequencies**4)
    terms = Terms(rss=(1 - gains) ** 2 @ powers, edf=gains.sum(axis=1), n=n, variance=(unit * SIGMA) ** 2)
    if "leave-one-out" in needs:
        terms = replace(terms, loo_rss=n * terms.gcv)
    if "likelihood" in needs:
        log_det = np.log(1 - gains[:, 1:]).sum(axis=1)
        terms = replace(terms, penalised_rss=(1 - gains) @ powers, log_det=log_det, null_dimension=1)
    return terms
