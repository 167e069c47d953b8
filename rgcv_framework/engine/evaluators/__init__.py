"""Ways of computing the terms, and the one function that picks among them."""

from ...contracts import family as capabilities
from ..problem import Problem
from .base import Evaluator
from .krylov import KrylovEvaluator
from .products import ProductsEvaluator
from .reduced import ReducedEvaluator
from .spectral import ProbedSpectralEvaluator, SpectralEvaluator
from .tiles import TiledEvaluator

# How many probe values may pass through the smoother at each node.
COSTLY_PROBE_VALUES = 2**18
LINEAR_PROBE_VALUES = 2**26
TILED_FROM_SIZE = 2**12


def pick_evaluator(problem: Problem) -> Evaluator:
    """The cheapest evaluator that the family, the noise, the focus and the gaps allow."""
    design = problem.design
    spectral = problem.offer(capabilities.Spectral)
    if spectral and SpectralEvaluator.suits(problem):
        return SpectralEvaluator(problem)
    for structured in (ReducedEvaluator, KrylovEvaluator):
        if structured.suits(problem):
            return structured(problem)
    large_image = design.is_image and design.size > 2**15 and problem.offer(capabilities.Local)
    if spectral and not (large_image and "likelihood" not in problem.needs):
        return ProbedSpectralEvaluator(problem)
    budget = COSTLY_PROBE_VALUES if large_image or problem.costly else LINEAR_PROBE_VALUES
    probes = max(round(budget / design.size), 1)
    if design.size >= TILED_FROM_SIZE and probes < max(problem.replicates, 16):
        return TiledEvaluator(problem, probes)
    return ProductsEvaluator(problem)
