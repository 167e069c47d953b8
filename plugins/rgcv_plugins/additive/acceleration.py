"""Fixed points of a block of linear maps, by Anderson acceleration.

On a linear map it takes the steps of GMRES (Walker and Ni 2011), and it still works if the map is not linear.
"""

from collections import deque
from collections.abc import Callable

import numpy as np

from rgcv_framework.contracts.arrays import Array

MOST_SWEEPS = 150
MOST_DIRECTIONS = 40
#: How many values the remembered directions may hold.
HISTORY_VALUES = 2**27


def fixed_point(sweep: Callable[[Array], tuple[Array, Array]], start: Array) -> tuple[Array, bool]:
    """For each `start[i]`, a state that `sweep` moves by less than the tolerance which it returns beside it.

    Returns the best states found, and whether all of them converged.
    """
    depth = min(max(HISTORY_VALUES // max(2 * start.size, 1), 3), MOST_DIRECTIONS)
    history: deque[tuple[Array, Array]] = deque(maxlen=depth)
    state = start.reshape(len(start), -1)
    best, least, previous = state.copy(), np.full(len(start), np.inf), None
    converged = np.zeros(len(start), dtype=bool)
    for _ in range(MOST_SWEEPS):
        image, tolerances = sweep(state.reshape(start.shape))
        image = image.reshape(state.shape)
        residual = image - state
        sizes = np.sqrt(np.vecdot(residual, residual))
        better = sizes < least
        best[better], least[better] = image[better], sizes[better]
        converged |= sizes <= tolerances
        # A row that has run away from its best would only overflow.
        active = ~converged & (sizes < 1e8 * least)
        if not active.any():
            break
        if previous is not None:
            history.append(_orthonormalised(residual - previous[0], image - previous[1], history))
        previous, state = (residual, image), image.copy()
        for change, move in history:
            state -= np.vecdot(change, residual)[:, None] * move
        state[~active] = best[~active]
    return best.reshape(start.shape), bool(converged.all())


def _orthonormalised(change: Array, move: Array, history: deque[tuple[Array, Array]]) -> tuple[Array, Array]:
    """A change in the residual, made orthonormal to the earlier ones, and the move that goes with it."""
    before = np.sqrt(np.vecdot(change, change))
    for earlier_change, earlier_move in history:
        shares = np.vecdot(earlier_change, change)[:, None]
        change -= shares * earlier_change
        move -= shares * earlier_move
    after = np.sqrt(np.vecdot(change, change))
    scales = np.divide(1, after, out=np.zeros_like(after), where=after > 1e-8 * before)[:, None]
    return change * scales, move * scales
