"""Linear inverse problems."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, ClassVar, Unpack

import numpy as np

from .. import registry
from ..contracts.arrays import Array
from ..contracts.design import Layout
from ..contracts.noise import Noise, WhiteNoise
from ..engine.evaluators.base import READABLE_T
from ..engine.problem import Problem
from ..engine.selection import Selection
from ..engine.study import Study, run
from ..engine.view import View
from .inputs import positive
from .options import Options, is_named, make_problem
from .results import present
from .screening import takes_rows_as_given

TOLERANCE = 0.5
# Writing out a matrix-free operator pays if it takes fewer products than this for each replicate.
PRODUCTS_PER_REPLICATE = 12


def regularize(
    K: Any,
    y: Any,
    penalty: Any = None,
    *,
    weights: Any = None,
    nonnegative: bool = False,
    matrix_free: bool | None = None,
    **options: Unpack[Options],
) -> Selection:
    """Minimise `sum w (K x - y)^2 + h |L x|^2`, with h chosen from the data.

    The result's `solution` is x, and its `fit` is K x. The choice, the interval and the verdict concern the error of x.

    Args:
        K: A real array, sparse matrix, SciPy `LinearOperator` or PyLops operator.
        y: One value for each row of K, in any shape. NaN marks a missing value.
        penalty: L, in any of the forms that K may take; the identity by default.
        weights: Precisions shaped like y: Var y_i = sigma^2 / w_i.
        nonnegative: Whether to admit only an x with no negative entry.
        matrix_free: True to iterate, False to factorise. By default small problems are factorised.
        **options: See `Options`. The noise is white, unless y is a series that shows it to be correlated. A named
            `criterion` chooses the h that is best for K x instead. `tolerance` is 0.5, whatever y's shape.
    """
    reads_noise = not takes_rows_as_given(options)
    if is_named(options.get("noise"), "auto", "white"):
        options["noise"] = UnreadNoise(options.pop("sigma", None))
    if options.get("tolerance") is None:
        options["tolerance"] = TOLERANCE
    replicates = options.get("replicates", 200)
    if matrix_free is None and penalty is None and hasattr(K, "matvec") and isinstance(replicates, Real):
        matrix_free = min(K.shape) > PRODUCTS_PER_REPLICATE * (replicates + 5) or None
    family = registry.family(
        "operator", K=K, penalty=penalty, matrix_free=matrix_free, nonnegative=nonnegative
    )
    problem = make_problem(y, family, weights=weights, **options)
    design = problem.design
    unread = len(design.shape) == 1 and isinstance(options["noise"], UnreadNoise) and not problem.constant
    if unread and problem.capabilities.spectral and not problem.trial().follows_order():
        # The rows of a regression may be sorted by y, which would pass for a pattern in the residuals.
        problem = replace(problem, design=replace(design, ordered=False))
    noise = _read_noise(problem) if reads_noise and unread else None
    study = run(problem) if noise is None or noise.is_white else None
    if study and not (noise and noise.known and _has_few_residuals(study)):
        return present(study, View(task="regularize", findings=noise.findings if noise else ()))
    assert noise
    return present(run(replace(problem, design=design).under(noise)), View(task="regularize"))


def _has_few_residuals(study: Study) -> bool:
    """Where K is only mildly ill-posed, GCV cannot read the noise's level."""
    outcome = study.outcome
    return bool(
        outcome.terms(outcome.centre if outcome.best_fit is None else outcome.best_fit).t > READABLE_T
    )


def _read_noise(problem: Problem) -> Noise | None:
    """Along the rows, if K makes a smooth series of a smooth unknown, as a regression does not."""
    family: Any = problem.family
    reader: Any = registry.noise("auto")
    design = replace(problem.design, ordered=True)
    steps = np.diff(problem.y if design.mask is None else problem.y[design.mask])
    # Rows that were sorted by y say nothing of the noise.
    if not steps.min() < 0 < steps.max():
        return None
    images = family.images(design)
    if np.mean(np.diff(images.walks) ** 2) >= np.mean(images.walks.var(axis=1)):
        return None
    noise: Noise | None = reader.fit_passed(problem.y, design, images)
    return noise


@dataclass(frozen=True)
class UnreadNoise:
    """White noise, of which nothing is read off y: the order and shape of an operator's data may mean nothing."""

    name: ClassVar[str] = "white"
    sigma: float | None

    def fit(self, y: Array, layout: Layout) -> Noise:
        if self.sigma is not None:
            return WhiteNoise(shape=y.shape, sigma=positive(self.sigma, "sigma"))
        weight = 1.0 if layout.weights is None else float(layout.weights.mean())
        return WhiteNoise(shape=y.shape, sigma=float(y.std()) * math.sqrt(weight), known=False)
