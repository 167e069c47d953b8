import numpy as np
import pytest
from scipy import special


@pytest.fixture
def simulate():
    """Makes `(X, y, truth)`: a sine, a parabola and a line, then columns that y does not depend on."""

    def make(rows=200, columns=2, correlation=0.0, sigma=0.3, seed=0):
        rng = np.random.default_rng(seed)
        shared, own = rng.standard_normal((rows, 1)), rng.standard_normal((rows, columns))
        x = special.ndtr(np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * own)
        functions = (lambda t: np.sin(2 * np.pi * t), lambda t: 4 * (t - 0.5) ** 2, lambda t: 2 * t)
        truth = sum(function(column) for function, column in zip(functions, x.T, strict=False))
        return x, truth + sigma * rng.standard_normal(rows), truth

    return make
