"""How many modes each spline term keeps."""

import math
from collections.abc import Sequence

import numpy as np

from rgcv_framework import InputError, Residuals
from rgcv_framework.contracts.arrays import Array

from ..curves.spline_growth import knots_wanted
from ..threads import in_threads
from .bases import Basis, ModalBasis
from .columns import Columns
from .system import System

#: New knots cost a pass over the rows for each pair of terms, so many rows start with more: this times root n.
KNOTS_PER_ROOT, FIRST_KNOTS = 0.3, (80, 300)
#: A smooth term's edf grows as the ninth root of n; it starts with this many modes times that root.
FIRST_MODES = 5
#: A column with no more distinct values than this keeps all its modes.
FEW_VALUES = 24
#: The modes left out then move the fit by 1 or 2% of the noise, and would not lower its error.
MODES_PER_EDF = 1.7
#: Each growth costs a search, so it goes somewhat further than asked.
GENEROSITY = 1.1
#: The modes beyond this share of the knots are no longer those of the exact spline.
TRUE_SHARE = 0.7
#: A fit that uses this share of its modes has no minimum to speak of until it gets more.
USED_UP = 0.95
#: Search costs the cube of this.
MOST_MODES = 1500
#: The splines' bends take at most this share of the rows: near interpolation, GCV has spurious minima.
MOST_SHARE = 0.6


def _room(columns: Columns) -> int:
    """How many modes all the splines together may have."""
    return min(int(MOST_SHARE * columns.spare) + len(columns.smooth), MOST_MODES)


def first_bases(columns: Columns, knots: Sequence[int | None]) -> list[Basis]:
    """Every column's basis. A spline whose knots are given keeps all their modes."""
    if (given := sum(min(count or 0, columns.count) for count in knots)) > MOST_MODES:
        raise InputError(
            f"{given:,} knots are over the limit of {MOST_MODES:,}; use the family 'backfitting'"
        )
    share = max(_room(columns) // max(len(knots), 1), 2)
    first_knots = int(np.clip(KNOTS_PER_ROOT * math.sqrt(columns.count), *FIRST_KNOTS))
    bases = dict(columns.fixed)
    jobs = list(zip(columns.smooth, knots, strict=True))
    splines = in_threads(lambda job: columns.spline(job[0], job[1] or first_knots), jobs, columns.threads)
    for (column, count), spline in zip(jobs, splines, strict=True):
        size = (
            FEW_VALUES if len(spline.space.values) <= FEW_VALUES else FIRST_MODES * columns.count ** (1 / 9)
        )
        bases[column] = spline if count else spline.resized(min(round(size), share))
    return [bases[column] for column in sorted(bases)]


def modes_lacking(system: System, y: Array, h: Array) -> dict[int, int]:
    """How many more modes the fit at h calls for, by column."""
    columns = system.columns
    coefficients = system.solve(system.moments(y[None]), h)[:, 0]
    residuals = y - system.fit(y[None], coefficients[:, None])[0]
    weighted, used = columns.full_weights * residuals, system.edf(h)
    left = Residuals(columns.design, y, residuals, 1 + used.sum())
    if left.noiseless:
        return {}
    splines = {
        i: basis for i, basis in enumerate(system.bases) if isinstance(basis, ModalBasis) and not basis.exact
    }
    partials = {column: spline.matrix.T @ weighted @ spline.all_modes for column, spline in splines.items()}
    wanted = {}
    for column, spline in splines.items():
        size = len(spline.penalties)
        partials[column][:size] += coefficients[system.parts[column]]
        edf = 2 + left.edf_called_for(partials[column][1:], spline.all_penalties[1:], size - 1)
        if used[column] > USED_UP * size:
            edf = max(edf, used[column])
        if MODES_PER_EDF * edf > size:
            wanted[column] = MODES_PER_EDF * edf
    # Only once the modes at hand will do is it worth looking for what lies between the knots.
    for column, spline in () if wanted else splines.items():
        if not spline.space.complete:
            size = len(spline.penalties)
            unexplained = residuals - spline.matrix @ (spline.all_modes[:, size:] @ partials[column][size:])
            if (cells := knots_wanted(spline.space, 0.0, y, unexplained)) > spline.space.asked:
                wanted[column] = cells
    return {
        column: min(math.ceil(GENEROSITY * size), len(splines[column].space.values) - 1)
        - len(splines[column].penalties)
        for column, size in wanted.items()
    }


def enlarged(system: System, extra: dict[int, int]) -> list[Basis] | None:
    """The bases with these many more modes, or with like shares of the room that is left; None if none is."""
    room = _room(system.columns) - sum(
        len(system.bases[column].penalties) for column in system.columns.smooth
    )
    share = min(room / max(sum(extra.values()), 1), 1.0)
    bases = list(system.bases)
    for column, count in extra.items():
        if share * count >= 1 and isinstance(spline := bases[column], ModalBasis):
            size = len(spline.penalties) + int(share * count)
            if size > TRUE_SHARE * spline.space.asked and not spline.space.complete:
                spline = system.columns.spline(column, 2 * size, spline.space.values)
            bases[column] = spline.resized(size)
    return bases if sum(len(basis.penalties) for basis in bases) > len(system.penalties) else None
