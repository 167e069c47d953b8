"""Whether a surface's residuals are loud in patches, as along a cliff, where GCV takes signal for noise."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import spatial

from ..contracts.arrays import Array
from ..contracts.noise import WhiteNoise
from ..contracts.verdict import Finding, Verdict
from ..engine.streams import even_shares
from ..engine.study import Study, run

FEWEST_POINTS, MOST_POINTS = 100, 5000
# The very nearest point is left out, because the fit ties its residual to one's own.
NEIGHBOURS = range(3, 9)
LOUD_SHARE = 0.2
# In standard errors, and as a ratio of powers.
SIGNIFICANT, MATERIAL = 2.6, 1.4
PATCHY = Finding(
    Verdict.UNCERTAIN,
    "The residuals are much larger in some places, so the surface has a cliff or a sharp peak there, or the noise is "
    "uneven. The interval allows for less smoothing. If you know the noise level, give sigma or weights.",
)


@dataclass(frozen=True, kw_only=True, eq=False)
class InflatedNoise(WhiteNoise):
    """White noise whose variance GCV may overstate by the factor `inflation`, or more where h acts."""

    inflation: float

    def level_factors(self, rng: np.random.Generator, count: int) -> Array:
        return np.asarray(self.inflation ** (-3 * even_shares(rng, count)))


def with_patchiness(study: Study) -> Study:
    """The study, or if its residuals are patchy, one whose replicates allow for that."""
    problem = study.problem
    design, noise = problem.design, problem.design.noise
    if noise.known or study.noise_free or problem.observed < FEWEST_POINTS or design.x is None:
        return study
    rows = slice(None) if design.mask is None else design.mask
    residuals = problem.y - study.fit(problem.h(study.outcome.choice))
    sizes = np.abs(residuals) * (1.0 if design.weights is None else np.sqrt(design.weights))
    order = np.argsort(problem.ranks[rows])
    inflation = _inflation(design.x[rows][order], sizes[rows][order])
    if inflation == 1:
        return study
    doubted = InflatedNoise(
        shape=noise.shape,
        sigma=noise.sigma,
        known=False,
        findings=(*noise.findings, PATCHY),
        inflation=inflation,
    )
    return run(replace(problem, design=replace(design, noise=doubted)))


def _inflation(x: Array, sizes: Array) -> float:
    """The residuals' power over that of those with quiet neighbours; 1 unless it is clearly more."""
    sample = slice(None, None, len(x) // MOST_POINTS + 1)
    around = sizes[spatial.KDTree(x).query(x[sample], k=NEIGHBOURS)[1]].mean(axis=1)
    own, loud = sizes[sample] / sizes.max(), around > np.quantile(around, 1 - LOUD_SHARE)
    if not (loud.any() and own[~loud].any()):
        return 1.0
    quiet = np.mean(own[~loud] ** 2)
    significant = (own[loud].mean() - own[~loud].mean()) * np.sqrt(
        loud.var() * len(own)
    ) > SIGNIFICANT * own.std()
    return (
        float(np.mean(own**2) / quiet) if significant and np.mean(own[loud] ** 2) > MATERIAL * quiet else 1.0
    )
