"""Placing a bound of h by the degrees of freedom that it leaves."""

import functools
import math
from collections.abc import Callable

from scipy import optimize

#: At a default bound of h, the degrees of freedom that are left to gain or to lose.
END_FREEDOM = 1e-3


def h_at_edf(
    trace: Callable[[float], float], edf: float, low: float, high: float, precision: float = 1e-6
) -> float:
    """The h at which a falling trace comes down to `edf`, to this relative precision; or the nearer end."""
    surplus = functools.cache(lambda log_h: trace(math.exp(log_h)) - edf)
    ends = math.log(low), math.log(high)
    if surplus(ends[0]) <= 0:
        return low
    if surplus(ends[1]) >= 0:
        return high
    # SciPy leaves its function in a reference cycle, which must not keep the smoother's arrays alive.
    return math.exp(optimize.brentq(lambda log_h, f: f(log_h), *ends, args=(surplus,), xtol=precision))
