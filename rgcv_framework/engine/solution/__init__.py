"""For an inverse problem: the choice and its replicates, judged by the error of the solution.

The data say little about what the operator nearly removes, so no unbiased estimate of that error is of use (Lucka
and others, 2018). It is measured against plausible truths instead.
"""

from dataclasses import replace

import numpy as np

from ...contracts.arrays import Array
from ..evaluators import Evaluator
from ..outcome import Choices, Outcome
from ..problem import Problem
from ..reference import Reference
from .posterior import posterior_losses
from .simulation import simulated_losses


def concerns_solution(problem: Problem) -> bool:
    """A focus weighs samples of the data, and so asks about the fit."""
    is_wanted = problem.replicates > 0 or (problem.automatic and not problem.imposed)
    return bool(is_wanted and problem.capabilities.solve and not problem.is_vector and problem.focus is None)


def for_solution(evaluator: Evaluator, outcome: Outcome, log_bounds: Array) -> Outcome:
    """The outcome of the search for the best fit, with the solution's choice and replicates in place of its own."""
    problem = evaluator.problem
    losses = posterior_losses(problem, outcome, log_bounds) or simulated_losses(
        problem, evaluator.part_problem, outcome, log_bounds
    )
    centre, best = np.array([losses.choice]), np.resize(losses.best, problem.replicates)[:, None]
    choice = centre if problem.automatic else outcome.choice
    return replace(
        outcome,
        choice=choice,
        score=float(Reference(problem).criterion_score(outcome.terms(choice), outcome.variance)),
        centre=centre,
        pilot=centre,
        replicates=Choices(best, best),
        rivals=(),
        solution=losses,
        best_fit=outcome.centre,
    )
