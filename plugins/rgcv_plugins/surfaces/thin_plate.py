"""The thin-plate smoothing spline (Duchon 1977; Wahba 1990), with a basis that grows until it limits nothing."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import ClassVar

import numpy as np
from scipy import linalg

from rgcv_framework import Design, Finding, InputError, Residuals, Verdict
from rgcv_framework.contracts.arrays import Array

from ..solvers.bounds import END_FREEDOM
from ..solvers.ridge import Shrinker
from ..threads import in_threads
from .sites import Sites, kernel, pieces, planes

#: Every site is a knot up to here, and also once the basis has grown to half of the sites.
EXACT_SITES = 1000
FIRST_KNOTS, GROWTH, HEADROOM = 400, 2.5, 1.4
#: The basis stops growing at this many knots, or at this many sites x knots^2 (about half a minute).
MOST_KNOTS, MOST_WORK = 4000, 7e11
#: Knots for each unit of tr A^2 at which the fit no longer feels them; with half as many, it is limited.
KNOTS_PER_FREEDOM = 5.0
#: Eigenvalues below this share of the largest are rounding errors, or differences of near ties.
RESOLUTION = 1e-14
#: The most kernel values kept in memory, and the number in a piece of a matrix product.
STORED_VALUES, PRODUCT_VALUES = 2**26, 2**21
#: With an unknown noise level, this share of the samples is kept from interpolation, where GCV means nothing.
SPARE_SHARE = 0.02
UNEQUAL_EXTENTS = 30.0


@dataclass(frozen=True)
class ThinPlate:
    """h is lambda in `sum w (y - f)^2 + lambda integral (f_xx^2 + 2 f_xy^2 + f_yy^2)`, in x's own units.

    Args:
        knots: The size of the basis. By default it grows for as long as the data ask.
        scales: What to divide each column of x by; 1 keeps their units. By default `smooth` lets the data decide.
    """

    name: ClassVar[str] = "thin-plate"
    knots: int | None = None
    scales: float | Sequence[float] | None = None

    def bind(self, design: Design) -> "Plate":
        if not (self.knots is None or (isinstance(self.knots, Integral) and 10 <= self.knots <= MOST_KNOTS)):
            raise InputError(f"knots must be a whole number from 10 to {MOST_KNOTS}, not {self.knots!r}")
        sites = Sites(design, 1.0 if self.scales is None else self.scales)
        count = self.knots or (len(sites) if len(sites) <= EXACT_SITES else FIRST_KNOTS)
        return Plate(design, sites, count, grows=self.knots is None)


class Plate(Shrinker):
    """Each penalised mode is a sum of kernels at the knots, less the plane that fits that sum best."""

    def __init__(self, design: Design, sites: Sites, count: int, *, grows: bool) -> None:
        self.design, self.sites, self.grows = design, sites, grows
        self.limit = "a plane" if sites.dimension == 2 else "linear"
        self.exact = count >= len(sites)
        self.knots = sites.points if self.exact else sites.knots(count, design.generator())
        self.roots = np.sqrt(sites.weights)
        #: The weighted planes' orthonormal basis, and the map from it to a plane's coefficients.
        self.flat, triangle = np.linalg.qr(self.roots[:, None] * planes(sites.points))
        self.to_plane = np.linalg.inv(triangle)
        self.stored = kernel(sites.points, self.knots) if len(sites) * count <= STORED_VALUES else None
        #: For an exact spline, the weighted modes at the sites.
        self.vectors: Array | None = None
        halving, self.mixtures, self.overlap = self._exact_modes() if self.exact else self._knot_modes()
        halving = halving * sites.span ** (4 - sites.dimension)
        super().__init__(np.concatenate([np.full(sites.dimension + 1, np.inf), halving]), sites.row_weights)
        spare = END_FREEDOM if design.noise.known else max(0.5, SPARE_SHARE * len(sites))
        self.bounds = self.default_bounds(END_FREEDOM, spare)
        self.leftover = False

    def _kernel(self, rows: slice) -> Array:
        return kernel(self.sites.points[rows], self.knots) if self.stored is None else self.stored[rows]

    def _pieces(self) -> list[slice]:
        return list(pieces(len(self.sites), len(self.knots)))

    def _by_pieces(self, work: Callable[[slice], Array]) -> list[Array]:
        """Kernel values that are not stored take most of the time, and BLAS's threads do not help with them."""
        return in_threads(work, self._pieces(), self.design.threads if self.stored is None else 1)

    def _exact_modes(self) -> tuple[Array, Array, Array]:
        weighted = self.roots[:, None] * self._kernel(slice(None))
        values, self.vectors = _bending_modes(weighted * self.roots, self.flat)
        mixtures = self.roots[:, None] * self.vectors / values
        return values, mixtures, self.flat.T @ weighted @ mixtures

    def _knot_modes(self) -> tuple[Array, Array, Array]:
        energies, bends = _bending_modes(kernel(self.knots, self.knots), np.linalg.qr(planes(self.knots))[0])
        # Columns of unit energy are far better conditioned than the kernels, so their Gram matrix is safe.
        bends /= np.sqrt(energies)
        gram, overlap = np.zeros((len(energies),) * 2), np.zeros((self.flat.shape[1], len(energies)))
        for rows in pieces(len(self.sites), len(self.knots), PRODUCT_VALUES):
            columns = self._kernel(rows) @ bends
            columns *= self.roots[rows, None]
            gram += columns.T @ columns
            overlap += self.flat[rows].T @ columns
        values, vectors = _leading_modes(gram - overlap.T @ overlap, 100 * RESOLUTION * np.trace(gram))
        vectors /= np.sqrt(values)
        return values, bends @ vectors, overlap @ vectors

    def analyze(self, v: Array) -> Array:
        weighted = self.roots * self.sites.means(v)
        plane = weighted @ self.flat
        weighted -= self.flat @ plane
        if self.vectors is not None:
            return np.concatenate([plane, weighted @ self.vectors])
        weighted *= self.roots
        moments = np.sum(
            self._by_pieces(lambda rows: np.einsum("i,ij", weighted[rows], self._kernel(rows))), axis=0
        )
        return np.concatenate([plane, moments @ self.mixtures])

    def _surface(self, coefficients: Array, h: float) -> tuple[Array, Array]:
        """The fit's plane, and its multiple of each knot's kernel."""
        plane, bends = np.split(self.gains(h) * coefficients, [self.flat.shape[1]])
        return self.to_plane @ (plane - self.overlap @ bends), self.mixtures @ bends

    def _evaluate(self, plane: Array, loads: Array, points: Array) -> Array:
        values: Array = planes(points) @ plane
        for rows in pieces(len(points), len(self.knots)):
            values[rows] += kernel(points[rows], self.knots) @ loads
        return values

    def synthesize(self, coefficients: Array, h: float) -> Array:
        plane, loads = self._surface(coefficients, h)
        if self.vectors is not None:
            flat, bends = np.split(self.gains(h) * coefficients, [self.flat.shape[1]])
            at_sites = (self.flat @ flat + self.vectors @ bends) / self.roots
        else:
            at_sites = planes(self.sites.points) @ plane
            at_sites += np.concatenate(
                self._by_pieces(lambda rows: np.einsum("ij,j", self._kernel(rows), loads))
            )
        return self.sites.rows(at_sites, self._evaluate(plane, loads, self.sites.unobserved))

    def predict(self, v: Array, h: float, x: Array, derivative: int = 0) -> Array:
        if derivative:
            raise InputError("a surface has no single derivative")
        return self._evaluate(*self._surface(self.analyze(v), h), self.sites.scaled(x))

    def posterior_variance(self, h: float, x: Array, derivative: int) -> Array:
        """That of the modes, and the kriging variance of the prior given its values at the knots."""
        points, gains = self.sites.scaled(x), self.gains(h)[self.flat.shape[1] :]
        fitting, energy, bends = self._kriging
        variances = np.empty(len(points))
        for rows in pieces(len(points), len(self.knots), PRODUCT_VALUES):
            kernels, plane = kernel(points[rows], self.knots), planes(points[rows])
            flat = plane @ self.to_plane
            modes = kernels @ self.mixtures - flat @ self.overlap
            # Less its best plane through the knots, the prior has a proper variance.
            covariances = kernels - plane @ energy
            prior = -np.sum(plane * ((kernels + covariances) @ fitting.T), axis=1)
            unresolved = np.maximum(prior - np.sum((covariances @ bends) ** 2, axis=1), 0.0)
            variances[rows] = np.sum(flat**2, axis=1) + modes**2 @ gains
            variances[rows] += unresolved * self.sites.span ** (4 - self.sites.dimension) / h
        return variances

    @functools.cached_property
    def _kriging(self) -> tuple[Array, Array, Array]:
        """The map from values at the knots to their plane, its product with the kernels, and bends of unit energy."""
        fitting, kernels = np.linalg.pinv(planes(self.knots)), kernel(self.knots, self.knots)
        energy = fitting @ kernels
        energies, bends = _bending_modes(kernels, np.linalg.qr(planes(self.knots))[0])
        return fitting, energy, bends / np.sqrt(energies)

    def _squared_modes(self, rows: slice) -> Array:
        if self.vectors is not None:
            return self.vectors[rows] ** 2
        return np.asarray(
            (self.roots[rows, None] * (self._kernel(rows) @ self.mixtures) - self.flat[rows] @ self.overlap)
            ** 2
        )

    @functools.cached_property
    def _stored_squares(self) -> Array:
        return np.vstack([self._squared_modes(rows) for rows in self._pieces()])

    def diagonal(self, h: float) -> Array:
        gains, sites = self.gains(h)[self.flat.shape[1] :], self.sites
        if self.stored is None:
            parts = pieces(len(sites), len(self.knots), PRODUCT_VALUES)
            bent = np.concatenate([self._squared_modes(rows) @ gains for rows in parts])
        else:
            bent = self._stored_squares @ gains
        return np.asarray(
            sites.row_weights * sites.rows((bent + np.sum(self.flat**2, axis=1)) / sites.weights, 0.0)
        )

    def _wanted(self, h: float) -> float:
        return KNOTS_PER_FREEDOM * float(np.sum(self.gains(h) ** 2))

    def grow(self, v: Array, h: float) -> "Plate | None":
        if self.exact:
            return None
        count, sites = len(self.knots), self.sites
        left = Residuals(self.design, v, v - self.apply(v, h), self.trace(h))
        self.leftover = left.neighbours_agree(sites.rows(np.arange(len(sites)), 0).astype(int), sites.nearest)
        wanted = self._wanted(h)
        most = min(MOST_KNOTS, int(math.sqrt(MOST_WORK / len(sites))))
        larger = min(int(GROWTH * count if self.leftover else min(GROWTH * count, HEADROOM * wanted)), most)
        if not (self.grows and (self.leftover or wanted > count) and larger > 1.2 * count):
            return None
        exact = len(sites) <= min(2 * larger, MOST_KNOTS)
        return Plate(self.design, sites, len(sites) if exact else larger, grows=True)

    def findings(self, h: float) -> list[Finding]:
        found = []
        if not self.exact and (self.leftover or self._wanted(h) > 2 * len(self.knots)):
            text = (
                f"The surface has more detail than its {len(self.knots)} knots can follow, so they limit the fit "
                "more than h does. Use more knots if you fixed them, smooth the area in parts, or put the points "
                "on a grid and use 'tikhonov'."
            )
            found.append(Finding(Verdict.UNRELIABLE if self.leftover else Verdict.UNCERTAIN, text))
        if (ratio := self.sites.span / self.sites.extents.min()) > UNEQUAL_EXTENTS:
            text = (
                f"One column of x spans {ratio:.3g} times as much as another, and a thin-plate spline bends alike in "
                "every direction. If the columns are in different units, scale them first."
            )
            found.append(Finding(Verdict.UNCERTAIN, text))
        return found


def _bending_modes(energy: Array, flat: Array) -> tuple[Array, Array]:
    """The eigenvalues and eigenvectors of a kernel matrix, on the complement of the orthonormal columns `flat`."""
    floor = RESOLUTION * float(np.linalg.norm(energy))
    energy -= flat @ (flat.T @ energy)
    energy -= (energy @ flat) @ flat.T
    # A clearly negative eigenvalue keeps the planes from mixing with the faintest modes.
    energy -= (np.trace(energy) * flat) @ flat.T
    return _leading_modes(energy, floor)


def _leading_modes(matrix: Array, floor: float) -> tuple[Array, Array]:
    values, vectors = linalg.eigh(matrix, overwrite_a=True, check_finite=False, driver="evd")
    kept = np.flatnonzero(values > floor)[::-1]
    return values[kept], vectors[:, kept]
