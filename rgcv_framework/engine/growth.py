"""Whether a basis limits the fit. A family says what a larger basis could add, and this weighs the evidence."""

import math

import numpy as np

from ..contracts.arrays import Array
from ..contracts.design import Design
from ..contracts.noise import WorkingNoise

# To repay its own noise, a component must put at least this much power, in noise variances, in each cell.
WORTHWHILE_POWER = 0.2
# Standard errors by which cells must show more than that, and by which neighbours must agree.
MIN_CELL_Z, MIN_NEIGHBOUR_Z = 4.0, 3.5
# The share of a basis's degrees of freedom that it takes from sums over cells somewhat finer than itself.
ABSORBED = 0.7
# Noise gains more error units than this from further modes in about one case in a hundred.
FIRM_GAIN = 8.0
# Residuals this small beside y's range are those of data without noise, which no basis would satisfy.
NOISELESS = 1e-7
PROBE_PURPOSE = 0xBA515


class Residuals:
    """What a fit with `edf` degrees of freedom leaves of y, for use in a smoother's `grow`.

    Attributes:
        variance: The noise's, at unit weight, as these residuals have it.
        noiseless: Whether they are mere rounding.
    """

    def __init__(self, design: Design, y: Array, residuals: Array, edf: float) -> None:
        weights = design.mask if design.weights is None else design.weights
        self._design, self._weights = design, None if weights is None else np.asarray(weights, float).ravel()
        self._weighted = residuals.ravel() if self._weights is None else residuals.ravel() * self._weights
        count = design.size if self._weights is None else int(np.count_nonzero(self._weights))
        self.variance = float(self._weighted @ residuals.ravel()) / max(count - edf, 1.0)
        if isinstance(design.noise, WorkingNoise) and design.noise.fixed:
            # Where events are rare, the residuals are mostly smaller than their law says.
            self.variance = max(self.variance, design.noise.sigma**2)
        weight = 1.0 if self._weights is None else self._weights.sum() / count
        self.noiseless = bool(math.sqrt(self.variance / weight) <= NOISELESS * np.ptp(y))

    def hidden_cells(self, cells: Array, count: int, size: int) -> int:
        """The number of cells at which the residuals show most structure worth fitting; 0 if they show none.

        Args:
            cells: Each sample's cell, below `count`. Cells 2i and 2i + 1 are neighbours, and so are the pairs.
            size: How many cells the basis resolves. Cells are merged in pairs for as long as there are more.
        """
        if self.noiseless:
            return 0
        roots, noise = 1.0 if self._weights is None else np.sqrt(self._weights), self._design.noise
        # A pattern too fine for the basis would otherwise pass for the noise against which it is judged.
        variance = min(self.variance, noise.sigma**2) if noise.known else self.variance
        rows = [self._weights, self._weighted]
        if not noise.independent:
            rows.append(noise.draw(self._design.generator(PROBE_PURPOSE)).ravel() / noise.sigma * roots)
        weights, *totals = (np.bincount(cells, row, count) for row in rows)
        best, most = 0, 0.0
        while len(weights) > size:
            inverses = np.divide(1, np.where(weights > 0, weights, np.inf))
            power, *of_noise = (np.einsum("i,i,i", total, total, inverses) for total in totals)
            held = int(np.count_nonzero(weights))
            level = of_noise[0] / held if of_noise else 1.0
            expected = held - ABSORBED * size + WORTHWHILE_POWER * held
            if (excess := power / variance / level - expected - MIN_CELL_Z * math.sqrt(2 * held)) > most:
                best, most = held, excess
            weights, *totals = (sums[::2] + sums[1::2] for sums in (weights, *totals))
        return best

    def neighbours_agree(self, sites: Array, nearest: Array) -> bool:
        """Whether the residuals of scattered points show structure, by Moran's test on nearest neighbours.

        Those lie much closer than the points of any cell, so this finds detail that `hidden_cells` cannot.

        Args:
            sites: The number of each sample's position.
            nearest: For each position, the number of the closest other.
        """
        if not self.variance:
            return False
        totals, weights = (np.bincount(sites, row, len(nearest)) for row in (self._weighted, self._weights))
        scores = totals / np.sqrt(weights * self.variance)
        products = scores * scores[nearest]
        # Mutual neighbours give the same product twice.
        repeats = 1 + (nearest[nearest] == np.arange(len(nearest)))
        return bool(products.sum() > MIN_NEIGHBOUR_Z * np.sqrt(repeats @ products**2))

    def edf_called_for(self, coefficients: Array, penalties: Array, kept: int) -> float:
        """Of penalised modes, by likelihood; or by C_L, if that gains clearly from more than the first `kept`.

        GCV now and then prefers a far too rough fit by a hair, and modes that nothing else calls for would only
        make that accident costlier. The modes are orthonormal under the weights, with rising `penalties`.
        """
        powers = coefficients**2 / self.variance
        ratios = np.geomspace(0.01 / penalties[-1], 100 / penalties[0], 200)[:, None] * penalties
        gains, losses = 1 / (1 + ratios), ratios / (1 + ratios)
        edf = gains.sum(axis=1)
        likely = edf[np.argmin(losses @ powers - np.log(losses).sum(axis=1))]
        changes = (losses**2 - 1) * powers + 2 * gains
        risks = changes.sum(axis=1)
        firm = changes[:, :kept].sum(axis=1).min() - risks.min() > FIRM_GAIN
        return float(max(likely, edf[np.argmin(risks)]) if firm else likely)
