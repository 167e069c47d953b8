"""The findings behind a verdict."""

from collections.abc import Iterator

import numpy as np

from ...contracts.verdict import Finding, Verdict
from ..accuracy import Accuracy
from ..process_level import process_level
from ..rows.groups import cluster_count
from ..view import View
from .angles import wrapping
from .removed import about_removed

RELIABLE, UNCERTAIN, UNRELIABLE = Verdict
#: "Reliable" promises that at most 1 - this share of results lose more than the tolerance.
PROMISE = 0.98
# Girard's first diagnostic: a regret of this share of the noise's variance is not small.
LARGE_REGRET = 0.5
# Standard errors by which an estimate must be off before it contradicts the noise level.
CONTRADICTION = 4.0
# Only a fit with t below this leaves residuals that show the noise level.
SMOOTH_T = 0.3
# A rival minimum within this many error units of the least may well be the better.
CLOSE_RIVAL = 3.0
# Biases from the noise's tails: one worth a mention, and one that may in truth be of any size.
NOTICEABLE_BIAS, GROSS_BIAS = 0.03, 0.5
# From this kurtosis on there are lone extreme values, which mislead every nonlinear smoother.
HEAVY_TAILS = 3.5
# A fit that more likely than not loses this many tolerances, and twice the best error, is no mere doubt.
MANY_TIMES = 3.0
# A solution that may have this much excess error, ten times the least in all, is not determined by the data.
UNDETERMINED = 9.0
FEWEST_REPLICATES = 50
FEWEST_SAMPLES, FEWEST_RESIDUALS = 40, 15


def findings(accuracy: Accuracy, view: View) -> list[Finding]:
    """Every finding, with those of the task, the worst first."""
    study = accuracy.study
    problem = study.problem
    if study.noise_free:
        shape = (
            "constant"
            if problem.constant
            else f"exactly {problem.traits.limit or 'what the smoothest fit gives'}"
        )
        text = (
            f"The data are {shape}, with no noise: there is nothing to smooth, and any h gives the same fit."
        )
        return [Finding(UNCERTAIN, text), *_gaps(accuracy, view), *view.findings]
    h = problem.h(accuracy.log_h)
    reporter = problem.capabilities.findings
    found = [
        *wrapping(problem),
        *about_removed(accuracy, view.x_names),
        *(_imposed(accuracy, view.loss) if problem.imposed else _ends(accuracy)),
        *_level(accuracy),
        *_tails(accuracy),
        *_flatness(accuracy),
        *_rivals(accuracy),
        *_clusters(accuracy),
    ]
    found += [
        *study.evaluator.findings(h),
        *(reporter(h) if reporter else ()),
        *problem.design.noise.findings,
    ]
    found += [*_gaps(accuracy, view), *view.findings]
    # The cost is read off the replicates, so it means nothing once an assumption has failed.
    if all(finding.verdict is not UNRELIABLE for finding in found):
        found = [*_cost(accuracy, view.loss), *found]
    return sorted(found, key=lambda finding: -list(Verdict).index(finding.verdict))


def _cost(accuracy: Accuracy, loss: str) -> Iterator[Finding]:
    problem = accuracy.problem
    if problem.replicates < 2:
        yield Finding(
            UNCERTAIN, "The accuracy of the choice was not estimated. Run it with 200 replicates to learn it."
        )
        return
    if not accuracy.outcome.solution and accuracy.regret > LARGE_REGRET * accuracy.outcome.variance:
        cause, advice = "Not knowing the best amount of smoothing", "Use more data, or another family."
        if problem.imposed:
            cause, advice = "The fixed amount of smoothing", "Leave it to be chosen."
        yield Finding(
            UNRELIABLE,
            f"{cause} costs about {accuracy.regret / accuracy.outcome.variance:.0%} of the noise's variance, so the "
            f"fit may be no better than the data. {advice}",
        )
        return
    excess = accuracy.excess(PROMISE)
    is_steady = problem.steady and np.array_equal(accuracy.log_h, accuracy.outcome.pilot)
    cost = _percent(excess) + (f" ({10 * np.log10(1 + excess):.2f} dB)" if problem.design.is_image else "")
    error = f"The solution's {loss}" if accuracy.outcome.solution else f"The {loss}"
    is_denoised = problem.design.is_image and not problem.capabilities.solve
    aids = "the maps of its support and its error" if is_denoised else "the fits at both ends of the interval"
    if accuracy.outcome.solution and (excess > UNDETERMINED or not accuracy.outcome.solution.settled):
        yield Finding(
            UNRELIABLE,
            "The data cannot tell how much to regularise: solutions that fit them alike differ widely, and this one "
            "may have many times the least error. Compare `detailed()` with `parsimonious()`, or bring in what you "
            "know of the unknown.",
        )
    elif not is_steady and (likely := accuracy.excess(0.5)) > max(MANY_TIMES * problem.tolerance, 1.0):
        yield Finding(
            UNRELIABLE,
            f"{error} is probably {1 + likely:.2g} times what the best amount of smoothing would give, or "
            f"more. Leave the choice to the default criterion, or look at {aids}.",
        )
    elif excess > problem.tolerance:
        tolerance = _percent(problem.tolerance)
        beyond = (
            "just beyond the tolerance"
            if tolerance == _percent(excess)
            else f"beyond the tolerance of {tolerance}"
        )
        yield Finding(
            UNCERTAIN,
            f"{error} may be up to {cost} above what the best amount of smoothing would give, which is "
            f"{beyond}. Look at {aids}.",
        )
    elif problem.replicates < FEWEST_REPLICATES:
        yield Finding(
            UNCERTAIN, f"{problem.replicates} replicates are too few to vouch for the choice. Use 200."
        )
    elif problem.observed < FEWEST_SAMPLES or (
        not accuracy.reference.known and problem.n - accuracy.pilot_terms.edf < FEWEST_RESIDUALS
    ):
        yield Finding(UNCERTAIN, "There are too few samples to vouch for the choice.")
    else:
        yield Finding(
            RELIABLE,
            f"{error} is very likely within {cost} of what the best amount of smoothing would give.",
        )


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else f"{max(share, 1e-4):.2%}"


def _imposed(accuracy: Accuracy, loss: str) -> Iterator[Finding]:
    problem, outcome = accuracy.problem, accuracy.outcome
    h = ", ".join(f"{value:.3g}" for value in np.ravel(problem.h(outcome.pilot)))
    added = accuracy.offset / accuracy.best_risk
    if outcome.solution:
        added = float(np.median(outcome.solution.excesses(accuracy.log_h[0])))
    yield Finding(
        RELIABLE,
        f"{'h' if problem.given_edf is None else 'edf'} was fixed beforehand. These data point to h = {h}, "
        f"against which it adds about {_percent(added)} to the {loss}.",
    )


def _ends(accuracy: Accuracy) -> Iterator[Finding]:
    problem = accuracy.problem
    count = len(accuracy.log_h)
    names = problem.traits.parameter_names or [f"parameter {index + 1}" for index in range(count)]
    floors = problem.traits.floors or [None] * count
    opened = (
        np.isinf(accuracy.log_interval(0.95)) if problem.replicates > 1 else np.zeros((2, count), dtype=bool)
    )
    words = ("lower", "below", "Lower", "down"), ("upper", "above", "Raise", "up")
    (lower, below, widen, down), (upper, above, extend, up) = words[:: -1 if problem.scale.falling else 1]
    for index, (low, high) in enumerate(problem.scale.h(problem.bounds)):
        of = f" for {names[index]}" if problem.is_vector else ""
        narrowed = problem.bounds[index, 0] > problem.default_bounds.reshape(-1, 2)[index, 0]
        if accuracy.at_low[index] and floors[index] and not narrowed:
            yield Finding(RELIABLE, f"The fit{of} is {floors[index]}: the data call for no more smoothing.")
        elif accuracy.at_low[index]:
            if narrowed or not problem.traits.limit:
                advice = (
                    f"{widen} that bound; if the choice follows it {down}, the data have too little noise "
                    "to smooth."
                )
            else:
                advice = (
                    "The data look free of noise, so there is nothing to smooth; or the noise is correlated, "
                    "or there are too few samples to tell it from the signal."
                )
            yield Finding(
                UNRELIABLE,
                f"The search{of} ended at its {lower} bound, h = {low:.3g}, which is no optimum. {advice}",
            )
        elif accuracy.at_high[index] and not accuracy.has_limit[index]:
            yield Finding(
                UNRELIABLE,
                f"The search{of} ended at its {upper} bound, h = {high:.3g}, which is no optimum. {extend} that bound; "
                f"if the choice follows it {up}, the data are nothing but noise.",
            )
        elif accuracy.at_high[index]:
            yield Finding(
                RELIABLE,
                f"The fit{of} is {problem.traits.limit}: beyond that, the data look like pure noise.",
            )
        elif opened[0, index]:
            yield Finding(
                RELIABLE, f"The interval{of} is open {below}: the data do not rule out much less smoothing."
            )
        elif opened[1, index]:
            beyond = (
                f"that the best fit is {problem.traits.limit}"
                if accuracy.has_limit[index]
                else "an h beyond the bounds"
            )
            yield Finding(RELIABLE, f"The interval{of} is open {above}: the data do not rule out {beyond}.")


def _level(accuracy: Accuracy) -> Iterator[Finding]:
    """Whether the data contradict a noise level that was taken as known."""
    problem, blind = accuracy.problem, accuracy.outcome.blind
    if not accuracy.reference.known:
        return
    sigma = problem.design.noise.sigma
    contradiction = f"The data contradict a noise level of sigma = {sigma:.3g}"
    estimate, error = accuracy.unbiased_risk
    if estimate < -CONTRADICTION * error:
        yield Finding(
            UNRELIABLE,
            f"{contradiction}: they scatter less than that noise alone would, so the fit is too smooth. "
            "If you gave sigma, check its units; if not, the data may be a pattern that was taken for noise.",
        )
    # Texture passes for noise under GCV, so an image's level is checked by its noise model instead.
    elif blind is not None and blind.t < SMOOTH_T and not problem.design.is_image and problem.linear:
        seen = np.sqrt(blind.rss / (blind.n - blind.edf))
        allowed = 1 + blind.t + CONTRADICTION * np.sqrt(2 / (blind.n - blind.edf))
        given = problem.design.noise.is_white and not np.ptp(accuracy.reference.level_factors)
        if given and seen > sigma and (other := process_level(problem)):
            # In several dimensions, much of that scatter may be what the family cannot follow. At steps the
            # process too may miss as much as there is noise.
            seen, allowed = min(seen, np.sqrt(other.variance)), allowed + 1
        if given and (seen / sigma) ** 2 > allowed:
            yield Finding(
                UNRELIABLE,
                f"{contradiction}: they scatter by about {seen:.3g} around a smooth fit, so this one follows the "
                "noise, unless the signal itself jumps from sample to sample. Check sigma, or leave it out.",
            )


def _tails(accuracy: Accuracy) -> Iterator[Finding]:
    """A nonlinear smoother's criterion rests on Stein's identity, which holds for Gaussian noise alone."""
    problem = accuracy.problem
    if problem.tail_bias > GROSS_BIAS or (problem.tail_bias and problem.design.noise.kurtosis > HEAVY_TAILS):
        yield Finding(
            UNRELIABLE,
            "The noise is far from Gaussian, and this family keeps its extreme values as if they were detail, so "
            "the choice is probably too weak. Remove hot pixels first, or use a linear family such as 'tikhonov'.",
        )
    elif abs(problem.tail_bias) > NOTICEABLE_BIAS:
        yield Finding(
            RELIABLE,
            "The noise is not quite Gaussian, which biases the choice for this family; the interval allows for that.",
        )


def _flatness(accuracy: Accuracy) -> Iterator[Finding]:
    """Where GCV hardly changes from the roughest fit to the smoothest, its small rises promise nothing."""
    problem, outcome = accuracy.problem, accuracy.outcome
    if accuracy.reference.known or problem.replicates < 2 or len(outcome.centre) != 1:
        return
    (curve,) = outcome.curves
    low, high = accuracy.log_interval(0.95)
    scores = curve.score[np.isfinite(curve.score)]
    # A solution's interval rests on a prior, and may be closed although the data say nothing.
    open_ended = np.isinf(low[0]) and np.isinf(high[0])
    flat = len(scores) > 1 and np.ptp(scores) <= scores.min() / problem.n
    if (open_ended or (flat and outcome.solution)) and curve.edf[0] > 0.5 * problem.n:
        yield Finding(
            UNRELIABLE if flat else UNCERTAIN,
            "The data can hardly tell noise from signal: anything from no smoothing to the most fits them. "
            "Give sigma if you know it.",
        )


def _rivals(accuracy: Accuracy) -> Iterator[Finding]:
    unit = accuracy.reference.error_unit(accuracy.outcome.variance)
    if collapse := accuracy.outcome.collapse:
        sound = f"{accuracy.pilot_terms.edf:.1f}"
        yield Finding(
            UNCERTAIN,
            f"With {accuracy.terms.edf:.1f} degrees of freedom the fit probably follows the noise: the default "
            f"criterion takes {sound}."
            if accuracy.follows_noise
            else f"GCV alone would take {collapse.edf:.1f} degrees of freedom, not {sound}. That is usually chance, or "
            "errors that close samples share; to see that fit, pass criterion='gcv'.",
        )
        return
    for rival in accuracy.outcome.rivals[:1]:
        h = ", ".join(f"{value:.3g}" for value in np.ravel(accuracy.problem.h(rival.log_h)))
        text = f"The criterion has a rival minimum at h = {h} ({rival.edf:.1f} degrees of freedom)"
        if rival.rise < -unit:
            yield Finding(
                UNCERTAIN,
                f"GCV is lowest at h = {h} ({rival.edf:.1f} degrees of freedom), where it rests on so few residuals "
                "that this may be chance; only the criterion 'gcv' goes there. Look at both fits.",
            )
        elif rival.rise < CLOSE_RIVAL * unit:
            yield Finding(UNCERTAIN, f"{text} that scores about as well. Look at the fit there too.")
        else:
            yield Finding(
                RELIABLE, f"{text}, but it scores clearly worse. The data may have structure at two scales."
            )


def _clusters(accuracy: Accuracy) -> Iterator[Finding]:
    design = accuracy.problem.design
    if (
        design.x is None
        or not len(accuracy.log_h)
        or (accuracy.problem.capabilities.additive and design.x.ndim > 1)
    ):
        return
    count = cluster_count(
        design.x if design.mask is None else design.x[design.mask], int(2 * accuracy.terms.edf)
    )
    if count:
        yield Finding(
            UNCERTAIN,
            f"x falls into {count} tight clusters, and the fit follows most of them. An error shared within each "
            "cluster, such as a batch effect, would look just the same, and the stated error leaves it out. If "
            "there may be one, smooth their means.",
        )


def _gaps(accuracy: Accuracy, view: View) -> Iterator[Finding]:
    problem = accuracy.problem
    if missing := problem.design.size - problem.observed - view.set_aside:
        yield Finding(
            RELIABLE,
            f"{missing} of {problem.design.size} values were missing or had zero weight, and were left out.",
        )
