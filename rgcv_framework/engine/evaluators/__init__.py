"""Ways of computing the terms, and the one function that picks among them."""

from ..problem import Problem
from .base import FEWEST_TRACE_PROBES, Evaluator
from .cropped import CroppedEvaluator
from .fission import FissionEvaluator
from .krylov import KrylovEvaluator
from .pooled import FrugalTiledEvaluator, PooledEvaluator
from .products import ProductsEvaluator
from .reduced import ReducedEvaluator
from .sampled import MosaicEvaluator, SampledEvaluator
from .spectral import ProbedSpectralEvaluator, SpectralEvaluator
from .tiles import TiledEvaluator, tile_labels

__all__ = ["Evaluator", "pick_evaluator", "tile_labels"]

# How many probe values may pass through the smoother at each node.
COSTLY_PROBE_VALUES = 2**18
LINEAR_PROBE_VALUES = 2**26
MOST_COSTLY_PROBES = 6


def pick_evaluator(problem: Problem) -> Evaluator:
    """The cheapest evaluator that the family, the noise, the focus and the gaps allow."""
    design = problem.design
    if problem.mosaic:
        return MosaicEvaluator(problem, problem.mosaic)
    spectral = problem.capabilities.spectral
    if spectral and SpectralEvaluator.suits(problem):
        return SpectralEvaluator(problem)
    if sampled := CroppedEvaluator.plan(problem) or SampledEvaluator.plan(problem):
        return sampled
    for structured in (ReducedEvaluator, KrylovEvaluator):
        if structured.suits(problem):
            return structured(problem)
    large_image = design.is_image and design.size > 2**15 and problem.capabilities.reach
    if spectral and not (large_image and "likelihood" not in problem.needs):
        return ProbedSpectralEvaluator(problem)
    if problem.needs_fission:
        return FissionEvaluator(problem)
    offered = problem.capabilities
    one_by_one = not (offered.apply_block or offered.path or offered.path_block)
    if one_by_one and not (problem.costly or large_image):
        affordable = LINEAR_PROBE_VALUES // design.size >= max(problem.replicates, FEWEST_TRACE_PROBES)
        return PooledEvaluator(problem) if affordable else FrugalTiledEvaluator(problem)
    if problem.traits.costly or large_image or (design.is_image and not problem.linear):
        probes, tiled_from = min(COSTLY_PROBE_VALUES // design.size, MOST_COSTLY_PROBES), 2**8
        if problem.capabilities.solve and not problem.linear:
            # The best fit is only the start of the choice for the solution.
            probes = 1
    else:
        probes, tiled_from = (
            (LINEAR_PROBE_VALUES if problem.linear else COSTLY_PROBE_VALUES) // design.size,
            2**12,
        )
    if design.size >= tiled_from and probes < max(problem.replicates, FEWEST_TRACE_PROBES):
        return TiledEvaluator(problem, max(probes, 1))
    return ProductsEvaluator(problem)
