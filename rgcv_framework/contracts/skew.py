"""Whether positions crowd so much that one amount of smoothing cannot suit them all."""

import numpy as np

from .arrays import Array

#: The range of a long x is that of a sample, so that it does not grow with the length.
SAMPLE = 2048


def is_skewed(x: Array) -> bool:
    """Half of evenly spread points lie in half of their range, and of normal ones in a fifth."""
    sample = x[:: len(x) // SAMPLE + 1]
    return bool(np.ptp(np.quantile(sample, [0.25, 0.75])) <= np.ptp(sample) / 8)
