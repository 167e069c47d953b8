"""Whittle's likelihood for the spectrum of the flattest tiles: a white floor, texture, and a correlated part.

Texture falls like a power of the frequency. A correlated part levels off at low frequencies, as blurred white
noise does, or rises, as sharpened noise does.
"""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from rgcv_framework.contracts.arrays import Array

from .floors import EXPONENTS
from .spectrum import gathered
from .tiles import SIDE

#: Along each axis a correlated part's density is exp(k cos w); k is twice the squared width of a blur.
CONCENTRATIONS = (-1.0, -0.3, 0.0, 0.3, 0.8, 1.6, 3.2, 6.4)
#: Texture may be this many times stronger along one axis.
ANISOTROPIES = (1.0, 4.0, 0.25)
#: Coefficients are pooled between these indices. The first are left out: they hold a picture's straight lines.
EDGES = (1, 2, 3, 5, 7, 10, 13, 16)
#: Texture follows its law to within this share of its own power.
MISFIT = 0.3


class Decomposition(NamedTuple):
    """The likeliest account of a spectrum with a correlated part.

    Attributes:
        noise: The power of each coefficient, without the texture.
        evidence: The log of the Bayes factor for that part, against floor and texture alone.
        floor: The least power, and `plateau` the power that a fifth of the frequencies stay under.
    """

    noise: Array
    evidence: float
    floor: float
    plateau: float


@cache
def _atoms() -> tuple[Array, Array, Array]:
    """The matrix that pools coefficients; the spectra of a floor and of textures; and those of correlated parts."""
    cosines = np.cos(np.linspace(0, np.pi, SIDE + 1))
    along = np.digitize(np.arange(SIDE), EDGES)[:, None] == np.arange(1, len(EDGES))
    pooling = np.kron(along, along)
    squares = 1 - cosines + (1 - cosines[1]) / 4
    textures = [
        np.add.outer(squares, ratio * squares) ** -a for a, ratio in product(EXPONENTS[1:5], ANISOTROPIES)
    ]
    # Unlike a sampled scene, a fractal that was made on the grid keeps falling up to Nyquist's frequency.
    steps = np.arange(SIDE + 1) ** 2 + 0.25
    textures += [np.add.outer(steps, steps) ** -a for a in EXPONENTS[1:5]]
    parts = [
        np.exp(np.add.outer(a * cosines, b * cosines)) for a, b in product(CONCENTRATIONS, repeat=2) if a or b
    ]
    return pooling, np.vstack([np.ones(SIDE**2), gathered(np.array(textures))]), gathered(np.array(parts))


def decompose(spectrum: Array, count: float) -> Decomposition:
    """`spectrum` is the mean power of the coefficients of `count` independent tiles."""
    pooling, textures, parts = _atoms()
    sizes = pooling.sum(axis=0)
    powers = spectrum @ pooling / sizes
    sampling = np.sqrt(2 / sizes / count)
    floor = float(np.min(powers * np.exp(sampling)))
    # The Gaussian form of the likelihood lets the misfit of each law count beside the sampling error.
    errors = np.hypot(powers * np.hypot(sampling, 0.02), MISFIT * np.maximum(powers - floor, 0))
    plain, weighted = (each @ pooling / sizes / errors for each in (textures, parts))
    plain /= np.linalg.norm(plain, axis=1, keepdims=True)
    without, norms = nnls(plain.T, powers / errors)[1] ** 2, np.linalg.norm(weighted, axis=1)
    fits = [nnls(np.vstack([plain, part]).T, powers / errors) for part in weighted / norms[:, None]]
    deviances = np.array([misfit**2 for _, misfit in fits])
    weights = np.exp((deviances.min() - deviances) / 2)
    white, amounts = np.array([amounts[[0, -1]] for amounts, _ in fits]).T * weights / weights.sum()
    noise = white.sum() / np.linalg.norm(1 / errors) + amounts / norms @ parts
    plateau = float(np.quantile(powers * np.exp(-sampling), 0.2, weights=sizes, method="inverted_cdf"))
    return Decomposition(
        noise, float((without - deviances.min()) / 2 + np.log(weights.mean())), floor, plateau
    )
