"""What a smoother may offer besides `bounds` and `apply`, and how that is recognised."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, get_args, get_origin

from .arrays import Array, H
from .design import Design
from .family import Smoother, Spectral
from .modes import SolutionModes
from .operators import StandardForm
from .reduced import Additive, Evidence, FittedTerms, Reduced, TermErrors, TermFits
from .terms import Whitening
from .verdict import Finding


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    """A smoother's optional methods, and the smoother itself for each structure that it has whole; else None.

    A member counts only if it can be called with the arguments given here, so that an attribute such as
    `steps = 10`, or a helper such as `solve(matrix)`, is left alone.

    Attributes:
        apply_block: `(block, h)`: `apply` for each `block[i]`, at less than the cost of a loop.
        path: `(v)`: do the work that does not depend on h once, and return `h -> apply(v, h)`. The path
            serves the search only, so an iterative solver may be looser along it than in `apply`.
        path_block: `(block)`: for a linear smoother, what `path` is to `apply`, for `apply_block`.
        trace: `(h)`: tr A_h.
        diagonal: `(h)`: the diagonal of A_h, shaped like y.
        log_det: `(h)`: for I - A_h, the log of the product of its non-zero eigenvalues, and how many are zero.
        leave_one_out: `(v, h)`: each sample's fit from all the others, if that does not follow from the diagonal.
        best_leave_one_out: `(v, loss_weights, low, high)`: for a step function of h, whose global minimum no grid
            would find, the h in [low, high] that minimises `sum(loss_weights * (v - leave_one_out(v, h)) ** 2)`.
        steps: `(low, high)`: for a step function of h, the start of every step that meets [low, high], in order.
        predict: `(v, h, x, derivative)`: the fit to v, or a derivative of it, at new points x.
        posterior_variance: `(h, x, derivative)`: that of the fit at new points, or of a curve's first derivative, for
            a noise level of 1 and the prior that the penalty stands for. At a sample it is A_ii over the weight.
        wrapped: `(x)`: for a periodic curve, the points in its first period that stand for x.
        solve: `(v, h)`: the recovered unknown of an inverse problem, whose image is `apply(v, h)`.
        solutions: `(v)`: what `path` is to `apply`, for `solve`.
        solution_modes: `(least)`: the modes of an inverse problem's operator, or None if that many are too dear. A
            spectral smoother gives its own.
        has_failed: `(h)`: whether a solve at this h did not converge; it goes with the trait `first_h`.
        reach: `(h)`: on a grid, how many samples away a value still matters to the fit. The family may then be
            bound to parts of the data, with the same meaning of h.
        per_axis: `()`: the same smoother with one h for each axis; used when `bounds` has several pairs.
        grow: `(v, h)`: a smoother with a larger basis if this one's limits the fit to v near h, else None.
        term_errors: `(h)`: for an additive model, its terms' degrees of freedom and errors.
        term_fits: `(block, h)`: its terms' fits to each `block[i]`, from which the engine estimates those.
        fitted_terms: `(v, h)`: its fit to v and the errors of that, term by term, at any x.
        evidence: `(v, h)`: what v says of each of its terms, for their tests.
        apply_without: `(term, v, h)`: its fit to v with that term left out, for the same.
        reweighted: `(design, whitening)`: its smoother for other weights, on the same knots. With a `Whitening`, that
            smoother takes whitened data and returns whitened fits.
        findings: `(h)`: what the user should know about the fit at h, such as a solver that did not converge.
    """

    apply_block: Callable[[Array, H], Array] | None = None
    path: Callable[[Array], Callable[[H], Array]] | None = None
    path_block: Callable[[Array], Callable[[H], Array]] | None = None
    trace: Callable[[H], float] | None = None
    diagonal: Callable[[H], Array] | None = None
    log_det: Callable[[H], tuple[float, int]] | None = None
    leave_one_out: Callable[[Array, H], Array] | None = None
    best_leave_one_out: Callable[[Array, Array, float, float], float] | None = None
    steps: Callable[[float, float], Array] | None = None
    predict: Callable[[Array, H, Array, int], Array] | None = None
    posterior_variance: Callable[[H, Array, int], Array] | None = None
    wrapped: Callable[[Array], Array] | None = None
    solve: Callable[[Array, H], Array] | None = None
    solutions: Callable[[Array], Callable[[float], Array]] | None = None
    solution_modes: Callable[[float], SolutionModes | None] | None = None
    has_failed: Callable[[float], bool] | None = None
    reach: Callable[[H], int] | None = None
    per_axis: Callable[[], Smoother] | None = None
    grow: Callable[[Array, H], Smoother | None] | None = None
    term_errors: Callable[[H], TermErrors] | None = None
    term_fits: Callable[[Array, H], TermFits] | None = None
    fitted_terms: Callable[[Array, H], FittedTerms] | None = None
    evidence: Callable[[Array, H], list[Evidence]] | None = None
    apply_without: Callable[[int, Array, H], Array] | None = None
    reweighted: Callable[[Design, Whitening | None], Smoother] | None = None
    findings: Callable[[H], list[Finding]] | None = None

    spectral: Spectral | None = None
    standard_form: StandardForm | None = None
    reduced: Reduced | None = None
    additive: Additive | None = None

    @classmethod
    def of(cls, smoother: object) -> "Capabilities":
        found: dict[str, Any] = {
            name: smoother
            for name, kind in _KINDS.items()
            if name not in OPTIONAL_METHODS and _has_whole(smoother, kind)
        }
        for name, count in OPTIONAL_METHODS.items():
            if _takes(method := getattr(smoother, name, None), count):
                found[name] = method
        return cls(**found)


_KINDS = {field.name: get_args(field.type)[0] for field in fields(Capabilities)}
#: How many arguments each takes.
OPTIONAL_METHODS = {
    name: len(get_args(kind)[0]) for name, kind in _KINDS.items() if get_origin(kind) is Callable
}


def _takes(method: Any, count: int) -> bool:
    """Whether this can be called with that many arguments."""
    if not callable(method):
        return False
    try:
        inspect.signature(method).bind(*range(count))
    except TypeError:
        return False
    except ValueError:
        # Compiled functions may not tell.
        pass
    return True


def _has_whole(smoother: object, structure: type) -> bool:
    return all(
        hasattr(smoother, name)
        if isinstance(member, property)
        else _takes(getattr(smoother, name, None), member.__code__.co_argcount - 1)
        for name, member in vars(structure).items()
        if not name.startswith("_")
    )
