"""Running a problem through the engine."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..contracts.arrays import Array, H, key_of
from .diagnostics.residuals import ResidualCheck, check_residuals
from .diagnostics.unevenness import Unevenness, find_unevenness
from .evaluators import Evaluator, pick_evaluator
from .few_samples import has_few_samples, with_truths
from .freedom import log_h_with
from .gain import gains_surely, hides_misfit
from .outcome import Choices, Outcome
from .precisions import PlainError, plain_error, weighted
from .problem import Problem
from .process_level import EstimatedNoise, for_prediction, process_level, quieter_noise
from .reference import Reference
from .search import Search, bracket
from .solution import concerns_solution, for_solution

# Residuals this small beside the data are rounding.
ROUNDING = 1e-13


@dataclass(frozen=True, eq=False)
class Study:
    """A finished search, which all Selections of the same run share.

    Attributes:
        variance_ratio: Girard's v1 / v2 at the reference choice.
        least_risk: The pilot's risk by simulation, where the evaluator offers that.
        noise_free: Whether even the smoothest fit reproduces the data, so that there was nothing to choose.
        unread_level: Whether much of what was taken for noise may be signal that a regression cannot follow.
        residuals: Whether what the chosen fit removed looks like the noise; `unevenness`, whether it is even.
        plain: What turns errors under estimated precisions into the user's.
    """

    problem: Problem
    evaluator: Evaluator
    outcome: Outcome
    variance_ratio: float = 0.0
    least_risk: float = 0.0
    noise_free: bool = False
    unread_level: bool = False
    residuals: ResidualCheck = field(default_factory=ResidualCheck)
    unevenness: tuple[Unevenness, ...] = ()
    plain: PlainError = field(default_factory=PlainError)
    _latest: dict[bytes, Array] = field(default_factory=dict, repr=False)

    def fit(self, h: H) -> Array:
        """A_h y. The latest is kept, so that dressing a Selection anew costs no product."""
        key = key_of(h)
        if key not in self._latest:
            self._latest.clear()
            self._latest[key] = self.evaluator.fit(h)
        return self._latest[key]


def run(problem: Problem) -> Study:
    """A given h or edf replaces the choice only at the end, so that the noise and the basis do not depend on it."""
    study = _choose(problem.examined())
    problem, outcome = study.problem, study.outcome
    if problem.memo:
        problem.memo.close()
    if problem.given_edf is not None:
        log_h = log_h_with(study.evaluator, outcome, problem.given_edf)
    elif problem.given_h is not None:
        log_h = np.log(problem.given_h)
    else:
        return study
    score = float(Reference(problem).criterion_score(outcome.terms(log_h), outcome.variance))
    return replace(study, outcome=replace(outcome, choice=log_h, score=score))


def _choose(problem: Problem) -> Study:
    """Search, and check what the fit removed. If that is not the assumed noise, try the noise's next reading."""
    study = _search(problem)
    if study.noise_free:
        return study
    problem, outcome = study.problem, study.outcome
    # A penalty that suits the solution may leave signal in the residuals, which says nothing against the noise.
    is_penalised = problem.linear or problem.capabilities.solution_modes
    checked = outcome.best_fit if outcome.best_fit is not None and is_penalised else outcome.choice
    fit = study.fit(problem.h(checked))
    plain = plain_error(problem, problem.h(outcome.choice), fit, outcome.variance)
    if plain.bias > plain.variance and problem.focus is None:
        # Where the signal is roughest just where it is noisiest, as at a peak of counts, weights flatten it.
        return _choose(problem.under(problem.given_design.noise))
    residuals = check_residuals(problem, fit, outcome.variance, Reference(problem).level_factors)
    is_steadied = (
        problem.steady and len(outcome.choice) == 1 and (outcome.collapse or outcome.pilot > outcome.centre)
    )
    if residuals.pattern.period and is_steadied:
        # GCV's rough minimum is no accident if the steady fit leaves a cycle behind and GCV's does not.
        rough = _choose(replace(problem, holds_cycle=True))
        if (
            not (rough.residuals.pattern.period or rough.residuals.rejects)
            and not rough.problem.design.noise.known
        ):
            return rough
    if residuals.rejects and (fallback := problem.given_design.noise.fallback()):
        other = problem.under(fallback)
        return _choose(weighted(other) if problem.unweighted else other)
    unevenness = find_unevenness(problem, fit)
    if patchy := [each.inflation for each in unevenness if each.along == "place"]:
        study = _search(replace(problem, inflation=patchy[0]))
    return replace(study, residuals=residuals, unevenness=unevenness, plain=plain)


def _search(problem: Problem) -> Study:
    """Choose h and replicate the choice; and again, if the basis or the evaluator's shortcut proves too small."""
    evaluator, whole_range = pick_evaluator(problem), problem
    level = process_level(problem) if problem.may_collapse else None
    if level and (quieter := quieter_noise(problem, level, evaluator.scanned_best())):
        return _search_under(problem, quieter)
    if (bounds := bracket(evaluator)) is not None:
        # The evaluator stays, so that the walk's products serve the search.
        evaluator.problem = problem = replace(problem, given_bounds=bounds)
    if _is_noise_free(evaluator):
        study = Study(problem, evaluator, _smoothest(evaluator), noise_free=True)
    else:
        search = Search(evaluator)
        if (grow := problem.capabilities.grow) and (larger := grow(problem.y, search.first_choice)):
            # A sample of tiles would bind the family anew, with its first basis.
            return _search(replace(problem, smoother=larger, tile_margin=0))
        outcome = search.finish()
        ratio = evaluator.variance_ratio(problem.h(outcome.centre)) if problem.replicates else 0.0
        if concerns_solution(problem):
            # The best solution may lie beyond the part of the range that held the best fit.
            evaluator.problem = problem = whole_range
            outcome, ratio = for_solution(evaluator, outcome, problem.log_bounds[0]), 0.0
        elif has_few_samples(problem):
            outcome = with_truths(evaluator, outcome)
        study = Study(problem, evaluator, outcome, ratio)
        if problem.is_regression and problem.linear and problem.may_collapse and not level:
            study = replace(
                study, unread_level=hides_misfit(problem, outcome.pilot, outcome.terms(outcome.pilot))
            )
        if problem.on_nodes:
            pilot = problem.h(outcome.pilot)
            study = replace(study, least_risk=evaluator.simulated_risk(pilot, study.fit, outcome.variance))
        evaluator.release()
    revised = evaluator.revised(problem.h(study.outcome.choice), study.fit, noise_free=study.noise_free)
    return _search(revised) if revised else study


def _search_under(problem: Problem, noise: EstimatedNoise) -> Study:
    """With a Gaussian process's noise. A family that cannot improve on the data may still serve to predict."""
    study = _search(problem.under(noise))
    if not (problem.automatic and problem.capabilities.predict) or problem.imposed:
        return study
    outcome = study.outcome
    if gains_surely(study.problem, outcome.terms(outcome.choice), outcome.variance):
        return study
    return _search(for_prediction(problem.under(noise)))


def _is_noise_free(evaluator: Evaluator) -> bool:
    problem = evaluator.problem
    terms = evaluator.terms_at_log(problem.log_bounds[:, 1])
    if terms.edf > terms.n - 0.5 and not problem.constant:
        return False
    sample = slice(None, None, max(problem.design.size // 1000, 1))
    typical = float(np.mean(problem.weigh(problem.y).ravel()[sample] * problem.y.ravel()[sample]))
    return bool(problem.constant or terms.rss <= ROUNDING**2 * typical * problem.design.size)


def _smoothest(evaluator: Evaluator) -> Outcome:
    """Every h is as good as any other, so the replicates lie at both ends of the range."""
    problem = evaluator.problem
    top = problem.log_bounds[:, 1]
    ends = problem.log_bounds.T[np.arange(problem.replicates) % 2]
    rises = np.zeros(problem.replicates)
    return Outcome(
        choice=top,
        score=float(
            np.nan_to_num(
                Reference(problem).score(replace(evaluator.terms_at_log(top), variance=0.0)), posinf=0.0
            )
        ),
        centre=top,
        pilot=top,
        variance=0.0,
        replicates=Choices(ends, ends),
        rises=Choices(rises, rises),
        terms=evaluator.terms_at_log,
        curves=(),
    )
