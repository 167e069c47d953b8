"""How many modes each penalised term keeps."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import spatial

from rgcv_framework import InputError, Residuals
from rgcv_framework.contracts.arrays import Array
from rgcv_framework.contracts.terms import Part

from ..curves.spline_growth import knots_wanted
from ..threads import in_threads
from .bases import Basis, ExpandedBasis, ModalBasis
from .columns import Columns
from .parts import Curve, Smooth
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
#: Any other basis grows by a factor along a parameter whose roughest modes keep this share of their signal.
LAST_GAIN, GROWTH = 0.2, 1.6
#: Residuals count up to this many standard deviations, and among this many rows for a surface.
WILD, MOST_NEIGHBOURS = 5.0, 20_000
#: Search costs the cube of this.
MOST_MODES = 1500
#: The smooth terms' bends take at most this share of the rows: near interpolation, GCV has spurious minima.
#: C_L has none, and may take the second.
MOST_SHARE, MOST_SHARE_IF_KNOWN = 0.6, 0.95


class Lack(NamedTuple):
    """By term: how many more modes a spline calls for, and the detail that another basis does."""

    modes: dict[int, int]
    detail: dict[int, Array]


def is_limited(part: Part) -> bool:
    """Whether the user has said how rough it may be."""
    return part.max_edf is not None or getattr(part, "k", None) is not None


def _smooth_terms(columns: Columns) -> list[int]:
    return [term for term in columns.smooth if columns.parts[term].kind == "smooth"]


def _room(columns: Columns) -> int:
    """How many modes all the smooth terms together may have."""
    share = MOST_SHARE_IF_KNOWN if columns.design.noise.known else MOST_SHARE
    return min(int(share * columns.spare) + len(_smooth_terms(columns)), MOST_MODES)


def first_bases(columns: Columns) -> list[Basis]:
    """Every term's basis. A spline whose knots are given keeps all their modes."""
    knots = [getattr(getattr(part, "curve", None), "knots", None) for part in columns.parts]
    if (given := sum(min(count or 0, columns.count) for count in knots)) > MOST_MODES:
        raise InputError(
            f"{given:,} knots are over the limit of {MOST_MODES:,}; use the family 'backfitting'"
        )
    needs = {term: (len(part.columns) - len(part.held)) ** 2 for term, part in enumerate(columns.parts)}
    share = max(_room(columns) // max(sum(needs[term] for term in _smooth_terms(columns)), 1), 2)
    first_knots = int(np.clip(KNOTS_PER_ROOT * math.sqrt(columns.count), *FIRST_KNOTS))

    def first(term: int) -> Basis:
        part = columns.parts[term]
        if not isinstance(part, Curve):
            return columns.fixed.get(term) or columns.expanded(
                term, np.ones(len(part.parameters)), share * needs[term]
            )
        spline = columns.spline(term, knots[term] or max(first_knots, 2 * (part.k or 0)))
        if knots[term] or part.k:
            return spline.resized(part.k - part.centred) if part.k else spline
        few = len(spline.space.values) <= FEW_VALUES
        return spline.resized(
            min(FEW_VALUES if few else round(FIRST_MODES * columns.count ** (1 / 9)), share)
        )

    return in_threads(first, range(len(columns.parts)), columns.threads)


def lacking(system: System, y: Array, h: Array) -> Lack:
    """What the fit at h calls for."""
    columns = system.columns
    coefficients, root = system.solve(system.moments(y[None]), h)[:, 0], system.root(h)
    residuals = y - system.fit(y[None], coefficients[:, None])[0]
    used = system.term_traces(root)
    left = Residuals(columns.design, y, residuals, 1 + used.sum())
    if left.noiseless:
        return Lack({}, {})
    # A lone wild row is no call for detail, nor is one event where hardly any was expected.
    reach = WILD * np.sqrt(left.variance / np.maximum(columns.full_weights, 1e-300))
    residuals = np.clip(residuals, -reach, reach)
    gains, detail = 1 - np.einsum("ij,ij->i", root, root) * (system.penalties @ h), {}
    for term, basis in enumerate(system.bases):
        if isinstance(basis, ExpandedBasis) and not (basis.exact or is_limited(columns.parts[term])):
            roughest = basis.penalties >= 0.9 * basis.penalties.max(axis=0)
            if (short := np.max(gains[system.parts[term], None] * roughest, axis=0) > LAST_GAIN).any():
                detail[term] = basis.detail * GROWTH**short
            elif _neighbours_agree(columns, term, y, residuals):
                detail[term] = basis.detail * GROWTH
    return Lack(_modes_lacking(system, y, coefficients, residuals, used, left), detail)


def _neighbours_agree(columns: Columns, term: int, y: Array, residuals: Array) -> bool:
    """Whether the residuals hold detail in this term's columns. All of it may lie beyond the basis."""
    part, x = columns.parts[term], columns.own(term)
    design = (
        part.own(replace(columns.design, x=x)) if isinstance(part, Smooth) else replace(columns.design, x=x)
    )
    assert design.x is not None
    rows = np.arange(len(x)) if design.weights is None else np.flatnonzero(design.weights)
    # Neighbours must stay neighbours, so a large sample is cut, not thinned.
    rows = rows[np.argsort(x[rows, 0], kind="stable")[:MOST_NEIGHBOURS]]
    points, sites = np.unique(design.x[rows], axis=0, return_inverse=True)
    points /= np.maximum(design.x.std(axis=0), 1e-300)
    part_of = replace(design, shape=rows.shape, weights=columns.full_weights[rows], mask=None)
    signs = np.sign(x[rows, -1]) if isinstance(part, Smooth) and not part.centred else 1.0
    nearest = spatial.KDTree(points).query(points, k=[2])[1][:, 0]
    return Residuals(part_of, y[rows], signs * residuals[rows], 0.0).neighbours_agree(sites, nearest)


def _modes_lacking(
    system: System, y: Array, coefficients: Array, residuals: Array, used: Array, left: Residuals
) -> dict[int, int]:
    columns = system.columns
    splines = {
        term: basis
        for term, basis in enumerate(system.bases)
        if isinstance(basis, ModalBasis) and not (basis.exact or getattr(columns.parts[term], "k", None))
    }
    weighted = columns.full_weights * residuals
    partials = {
        term: spline.placed.matrix.T @ weighted @ spline.all_modes for term, spline in splines.items()
    }
    wanted = {}
    for term, spline in splines.items():
        size, free = len(spline.penalties), spline.free
        partials[term][:size] += coefficients[system.parts[term]]
        edf = 1 + free + left.edf_called_for(partials[term][free:], spline.all_penalties[free:], size - free)
        if used[term] > USED_UP * size:
            edf = max(edf, used[term])
        edf = min(edf, 1 + (columns.parts[term].max_edf or math.inf))
        if MODES_PER_EDF * edf > size:
            wanted[term] = MODES_PER_EDF * edf
    # Only once the modes at hand will do is it worth looking for what lies between the knots.
    for term, spline in () if wanted else splines.items():
        if spline.centred and not (spline.space.complete or is_limited(columns.parts[term])):
            size = len(spline.penalties)
            rest = residuals - spline.placed.matrix @ (spline.all_modes[:, size:] @ partials[term][size:])
            if (cells := knots_wanted(spline.space_under(columns), 0.0, y, rest)) > spline.space.asked:
                wanted[term] = cells
    return {
        term: min(math.ceil(GENEROSITY * size), len(splines[term].space.values) - splines[term].centred)
        - len(splines[term].penalties)
        for term, size in wanted.items()
    }


def enlarged(system: System, lack: Lack) -> list[Basis] | None:
    """The bases with what they lack, or with like shares of the room that is left; None if none is."""
    columns, bases = system.columns, list(system.bases)

    def room() -> int:
        return _room(columns) - sum(len(bases[term].penalties) for term in _smooth_terms(columns))

    share = min(room() / max(sum(lack.modes.values()), 1), 1.0)
    for term, count in lack.modes.items():
        if share * count >= 1 and isinstance(spline := bases[term], ModalBasis):
            size = len(spline.penalties) + int(share * count)
            if size > TRUE_SHARE * spline.space.asked and not spline.space.complete:
                spline = columns.spline(term, 2 * size, spline.space.values)
            bases[term] = spline.resized(size)
    for term, detail in lack.detail.items():
        size = len(bases[term].penalties)
        larger = columns.expanded(term, detail, size + max(room(), 0) // len(lack.detail))
        if len(larger.penalties) > GENEROSITY * size:
            bases[term] = larger
    return bases if sum(len(basis.penalties) for basis in bases) > len(system.penalties) else None
