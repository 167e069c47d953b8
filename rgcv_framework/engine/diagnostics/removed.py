"""What the checks of the residuals tell the user."""

from collections.abc import Iterator, Sequence

from ...contracts.verdict import Finding, Verdict
from ..accuracy import Accuracy
from ..evaluators.base import READABLE_T
from ..few_samples import MOST_CHANCE
from ..gain import UNREAD_LEVEL, gains_surely

#: The stated error is promised to within a factor 2, and so its square to within this.
STATED_WITHIN = 4.0

#: Where weights make the plain error this many times the weighted one, most of it is a guess at unseen bias.
DOMINANT = 16.0


def _may_gain_nothing(accuracy: Accuracy) -> bool:
    """A linear smoother along an axis nearly always gains, but a tree, a threshold or neighbours need not."""
    problem = accuracy.problem
    return (
        accuracy.reference.known
        and (problem.is_regression or problem.needs_fission)
        and not gains_surely(problem, accuracy.terms, accuracy.outcome.variance)
    )


def _may_be_signal(accuracy: Accuracy) -> bool:
    """Whether what GCV took for noise may be mostly signal."""
    if accuracy.outcome.truths:
        return accuracy.chance_worse > MOST_CHANCE
    terms = accuracy.pilot_terms
    # Where the samples crowd, even a rough fit removes some modes whole, and those show the noise.
    removes_modes = terms.penalised_rss is not None and terms.rss > terms.penalised_rss / 2
    return bool(accuracy.problem.may_collapse and terms.t > READABLE_T and not removes_modes)


def about_removed(accuracy: Accuracy, x_names: Sequence[str]) -> Iterator[Finding]:
    check, design = accuracy.study.residuals, accuracy.problem.design
    pattern = check.pattern
    if check.misshapen:
        yield Finding(
            Verdict.UNRELIABLE,
            "What was removed does not look like noise: its values are lopsided or fall on two levels, as those of "
            "spots or print do. Part of the signal was probably erased, so compare the result with the input.",
        )
    # The pattern is either signal or unmodelled noise, so the true error may or may not hold it.
    failed = check.rejects or accuracy.removed_signal > (STATED_WITHIN - 1) * accuracy.best_risk
    material = accuracy.removed_signal > accuracy.best_risk / 2
    if pattern.share and (failed or material or pattern.period):
        unit = "in x" if design.x is not None else "pixels" if design.is_image else "samples"
        what = f"a cycle with a period of {pattern.period:.3g} {unit}" if pattern.period else "a pattern"
        along = "" if pattern.column is None else f" along {x_names[pattern.column]!r}"
        yield Finding(
            Verdict.UNRELIABLE if failed else Verdict.UNCERTAIN if material else Verdict.RELIABLE,
            f"What was removed is not all noise: it holds {what}{along}, with {pattern.share:.1%} of the noise's "
            "power. The stated error counts it. If it is signal, look at the residuals and smooth less, or use "
            "a family that can follow it.",
        )
    if (
        accuracy.risk - accuracy.kept_noise
        > accuracy.outcome.variance * accuracy.problem.probe_power / accuracy.problem.n
        and not failed
        # The h that is best for a penalised solution may well spoil its fit.
        and not (
            accuracy.outcome.solution
            and (accuracy.problem.linear or accuracy.problem.capabilities.solution_modes)
        )
    ):
        yield Finding(
            Verdict.UNRELIABLE,
            "The fit's estimated error is no less than the data's own, so smoothing has gained nothing here.",
        )
    elif not failed and _may_gain_nothing(accuracy):
        yield Finding(
            Verdict.UNRELIABLE,
            "The fit's estimated error is about the data's own, so smoothing may have gained nothing here.",
        )
    elif not failed and _may_be_signal(accuracy):
        yield Finding(
            Verdict.UNRELIABLE,
            "Too few residuals are left to tell noise from signal, so the fit may well be further from the truth "
            "than the data are. Give sigma if you know it.",
        )
    if (smoother := accuracy.outcome.overruled) is not None:
        yield Finding(
            Verdict.UNCERTAIN,
            f"A smoother fit (h = {accuracy.problem.h(smoother):.3g}) in louder noise suits these few samples too, "
            "but may well erase signal. So less was removed. Give sigma if you know it.",
        )
    if accuracy.study.unread_level:
        yield UNREAD_LEVEL
    if accuracy.study.plain.scale > DOMINANT:
        yield Finding(
            Verdict.UNRELIABLE,
            "Nearly all of the stated error lies where the noise is too loud to hold the fit, and may be far off. "
            "Elsewhere the fit is sound: see its band, or leave the loudest stretch out of the loss with focus.",
        )
    for ratio, along_what, _ in accuracy.study.unevenness[:1]:
        if along_what == "place":
            text = (
                "The residuals are much larger in some places, so the surface has a cliff or a sharp peak there, or "
                "the noise is uneven. The interval allows for less smoothing. If you know the noise level, give "
                "sigma or weights."
            )
        else:
            name = "the fit" if isinstance(along_what, str) else repr(x_names[along_what])
            text = (
                f"The noise's level changes about {ratio:.1f}-fold with {name}, but the choice and the bands "
                "assume one level. Pass weights, or transform y."
            )
        yield Finding(Verdict.UNCERTAIN, text)
