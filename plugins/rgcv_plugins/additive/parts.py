"""The kinds of function that an additive model adds up, each with its own basis."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import linalg

from rgcv_framework import Design, InputError
from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.terms import Expansion, Part

from ..curves.samples import precisions
from ..curves.spline_modes import spline_modes
from ..curves.spline_space import SplineSpace
from ..surfaces.sites import Sites
from ..surfaces.thin_plate import Plate
from .functions import Kernels, Levels, Line, Product, Splines, Storable

#: Each level is a column of a dense matrix.
MOST_LEVELS = 2000
#: The modes that a surface starts with, and those of each margin of a tensor product in 2 and 3 columns.
PLATE_MODES, MARGIN_MODES = 50, {2: 7, 3: 5}
#: A surface's modes are found from this many of its rows; its dense matrix holds at most this many values.
PLATE_ROWS, PLATE_VALUES = 3000, 2**27
#: Columns whose spreads differ by more than this factor are taken to be in different units.
UNEQUAL_SPREADS = 3.0


def _observed(design: Design) -> tuple[Array, Array]:
    """The rows of x that have weight, and their weights."""
    assert design.x is not None
    weights = precisions(design)
    return (
        (design.x, np.ones(design.size)) if weights is None else (design.x[weights > 0], weights[weights > 0])
    )


def _levels(codes: Array) -> Array:
    levels = np.unique(codes)
    if len(levels) > MOST_LEVELS:
        raise InputError(f"it has {len(levels):,} levels, over the limit of {MOST_LEVELS:,}")
    return levels


def _unpenalised(functions: Storable, modes: Array) -> Expansion:
    return Expansion(functions, modes, np.empty((modes.shape[1], 0)))


class Straight(Part):
    """One mode, or none for a column that is constant."""

    def expand(self, design: Design, detail: Array, most: int) -> Expansion:
        x, weights = _observed(design)
        span = float(np.ptp(x))
        origin = float(x.min() + np.average(x[:, 0] - x.min(), weights=weights))
        return _unpenalised(Line(origin, span or 1.0), np.ones((1, int(span > 0))))


class Categories(Part):
    """Contrasts among the observed levels. Any other value gets their mean."""

    def expand(self, design: Design, detail: Array, most: int) -> Expansion:
        x, weights = _observed(design)
        levels = Levels(_levels(x))
        roots = np.sqrt(np.bincount(levels.at(x).first, weights))[:, None]
        return _unpenalised(levels, linalg.qr(roots)[0][:, 1:] / roots)


@dataclass(frozen=True, kw_only=True, eq=False)
class Interaction(Part):
    """Products of columns.

    Attributes:
        codes: For each column, the levels that get an indicator; None for numbers.
    """

    codes: tuple[Array | None, ...]

    def expand(self, design: Design, detail: Array, most: int) -> Expansion:
        size = math.prod(1 if codes is None else len(codes) for codes in self.codes)
        if size > MOST_LEVELS:
            raise InputError(f"it has {size:,} combinations of levels, over the limit of {MOST_LEVELS:,}")
        if not size:
            return _unpenalised(_all_of([Line() for _ in self.codes]), np.empty((1, 0)))
        return _unpenalised(_all_of([Line() if c is None else Levels(c) for c in self.codes]), np.eye(size))


def _all_of(factors: list[Storable]) -> Storable:
    return functools.reduce(Product, factors)


class RandomEffect(Part):
    """A mean for each group, or its slope in a second column. h is the noise's variance over theirs."""

    def expand(self, design: Design, detail: Array, most: int) -> Expansion:
        levels = Levels(_levels(_observed(design)[0][:, 0]))
        count = len(levels.codes)
        return Expansion(Product(levels, Line()) if self.held else levels, np.eye(count), np.ones((count, 1)))


@dataclass(frozen=True, kw_only=True, eq=False)
class Smooth(Part):
    """A penalised function of some columns.

    Attributes:
        by: The function of one more column that multiplies it: the indicator of a level, or the column itself.
        k: The size of its basis, if that is fixed.
    """

    by: Levels | Line | None = None
    k: int | None = None

    @property
    def centred(self) -> bool:
        """A function that multiplies a column keeps its constant, which is that column's mean slope."""
        return not isinstance(self.by, Line)

    def own(self, design: Design) -> Design:
        """The design without the `by` column, which has gone into the weights."""
        assert design.x is not None
        if self.by is None:
            return design
        weights = self.by.at(design.x[:, -1:]).local[:, 0] ** 2 * (
            1 if design.weights is None else design.weights
        )
        return replace(design, x=design.x[:, :-1], weights=weights, mask=weights > 0)

    def _finished(self, whole: Expansion) -> Expansion:
        """From an expansion without `by`, whose first mode is the constant."""
        if self.centred:
            whole = whole._replace(modes=whole.modes[:, 1:], penalties=whole.penalties[1:])
        assert isinstance(whole.functions, Storable)
        return whole._replace(
            functions=whole.functions if self.by is None else Product(whole.functions, self.by),
            constant=whole.constant if self.centred else None,
            exact=whole.exact or self.k is not None,
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Curve(Smooth):
    """One of any curve family. A spline gets a `ModalBasis`, and the others are backfitted."""

    curve: Any


@dataclass(frozen=True, kw_only=True, eq=False)
class Surface(Smooth):
    """The smoothest modes of a thin-plate spline, in x over its `scales`."""

    scales: Any = None

    def expand(self, design: Design, detail: Array, most: int) -> Expansion:
        x, weights = _observed(self.own(design))
        most = min(most, PLATE_VALUES // (2 * design.size))
        size = max(self.k or min(round(PLATE_MODES * detail[0]), most), x.shape[1] + 2)
        rows = np.lexsort(x.T)
        rows = rows[design.generator().permutation(len(rows))[: max(PLATE_ROWS, 6 * size)]]
        sample = replace(design, shape=rows.shape, x=x[rows], weights=weights[rows], mask=None)
        spreads = x.std(axis=0)
        unequal = spreads.min() > 0 and spreads.max() > UNEQUAL_SPREADS * spreads.min()
        sites = Sites(sample, (spreads if unequal else 1.0) if self.scales is None else self.scales)
        plate = Plate(sample, sites, 2 * size if len(sites) > 4 * size else len(sites), grows=False)
        flat = len(plate.to_plane)
        modes = np.block(
            [
                [plate.to_plane, -plate.to_plane @ plate.overlap],
                [np.zeros((len(plate.knots), flat)), plate.mixtures],
            ]
        )
        kernels = Kernels(plate.knots, sites.centre, sites.span * sites.scales * np.ones(flat - 1))
        exact = plate.exact and size >= modes.shape[1]
        constant = np.eye(1, len(modes))[0]
        return self._finished(
            Expansion(kernels, modes[:, :size], 1 / plate.halving[:size, None], constant, exact)
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Tensor(Smooth):
    """Products of each column's spline modes. Each h weighs the mean roughness along its own column.

    Attributes:
        pure: Whether the columns' own effects are left out.
    """

    pure: bool = False

    def expand(self, design: Design, detail: Array, most: int) -> Expansion:
        own = self.own(design)
        assert own.x is not None
        wanted = MARGIN_MODES[len(detail)] * detail
        wanted *= min((most / wanted.prod()) ** (1 / len(detail)), 1.0)
        total = float(_observed(own)[1].sum())
        margins: list[Storable] = []
        modes, penalties, exact = np.full((1, 1), total**-0.5), np.empty((1, 0)), True
        for column, size in zip(own.x.T, wanted, strict=True):
            size = max(self.k or int(size), 3)
            space = SplineSpace(replace(own, x=column), math.ceil(1.5 * size))
            margin, halving = spline_modes(space.gram(), *space.parts())
            exact &= space.complete and size >= margin.shape[1]
            kept = slice(int(self.pure), size)
            roughness = np.append([0.0, 0.0], 1 / (halving * space.span**3))[kept]
            margins.append(Splines(space.basis.knots, space.centre, space.span))
            modes = np.kron(modes, margin[:, kept] * math.sqrt(total))
            penalties = np.column_stack(
                [np.repeat(penalties, len(roughness), axis=0), np.tile(roughness, len(penalties))]
            )
        if self.pure:
            modes, penalties = np.insert(modes, 0, total**-0.5, axis=1), np.insert(penalties, 0, 0.0, axis=0)
        return self._finished(Expansion(_all_of(margins), modes, penalties, np.ones(len(modes)), exact))
