"""The inverse of a filter on a torus, restricted to a slab."""

from collections.abc import Sequence

import numpy as np
from scipy import fft

from rgcv_framework.contracts.arrays import Array

#: Added to the diagonal, in proportion, so that Levinson's recursion keeps some digits.
JITTER = 1e-10


class StripInverse:
    """Along the slab the filter is diagonal in frequency. Across it, each frequency has a Toeplitz matrix,
    whose inverse the Gohberg-Semencul formula gives from a single column.
    """

    def __init__(
        self, gains: Array, shape: Sequence[int], axes: Sequence[int], axis: int, start: int
    ) -> None:
        """`gains` are laid out as by `rfftn` over `axes`, and the slab runs from `start` to the end of `axis`."""
        self.axis, self.width = axis, shape[axis] - start
        self.slab = (*[slice(None)] * axis, slice(start, None))
        self.others = [other for other in axes if other != axis]
        self.lengths = [shape[other] for other in self.others]
        if axis == axes[-1]:
            response = fft.irfftn(gains, [shape[each] for each in axes], axes)
            lags = self._along(response.take(np.arange(self.width), axis))
        else:
            lags = np.moveaxis(fft.ifft(gains, axis=axis), axis, -1)[..., : self.width]
        predictor, error = _levinson(lags)
        backward = np.zeros_like(predictor)
        backward[..., 1:] = predictor[..., :0:-1].conj()
        self.padded = fft.next_fast_len(2 * self.width - 1)
        self.factors = [fft.fft(column / np.sqrt(error), self.padded) for column in (predictor, backward)]

    def _along(self, values: Array) -> Array:
        """Frequencies along the slab, with the axis across it last."""
        return np.moveaxis(fft.rfftn(values, axes=self.others) if self.others else values, self.axis, -1)

    def solve(self, values: Array) -> Array:
        spectrum = fft.fft(self._along(values), self.padded)
        forward, backward = (
            factor * fft.fft(fft.ifft(factor.conj() * spectrum)[..., : self.width], self.padded)
            for factor in self.factors
        )
        lines = np.moveaxis(fft.ifft(forward - backward)[..., : self.width], -1, self.axis)
        return np.asarray(fft.irfftn(lines, self.lengths, self.others) if self.others else lines.real)


def _levinson(lags: Array) -> tuple[Array, Array]:
    """For Hermitian Toeplitz matrices T with these first columns: a and e with a_0 = 1 and T a = (e, 0, ..., 0)."""
    predictor = np.zeros(lags.shape, dtype=complex)
    predictor[..., 0] = 1.0
    error = lags[..., :1].real * (1 + JITTER)
    for size in range(1, lags.shape[-1]):
        reflection = (
            -np.einsum("...i,...i->...", predictor[..., :size], lags[..., size:0:-1])[..., None] / error
        )
        # Rounding must not make the inverse indefinite.
        reflection[np.abs(reflection) >= 1] = 0.0
        predictor[..., 1 : size + 1] += reflection * predictor[..., size - 1 :: -1].conj()
        error = error * (1 - np.abs(reflection) ** 2)
    return predictor, error
