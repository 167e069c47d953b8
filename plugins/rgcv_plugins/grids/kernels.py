"""Kernel shapes, as functions of distance over h."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rgcv_framework import InputError
from rgcv_framework.contracts.arrays import Array


@dataclass(frozen=True)
class KernelShape:
    """A symmetric kernel of unit area. h is the sd of the Gaussian, and the full width of compact kernels.

    Attributes:
        weights: K(u).
        radius: The |u| beyond which K is zero, or too small to matter.
        spread: Its width in units of h, on the scale of a standard deviation.
        continuous: False if K jumps, which makes a smoother a step function of h.
        positive: False if K has negative lobes.
        transform: Its Fourier transform, where that decays fast enough to stand for the sampled kernel's.
    """

    weights: Callable[[Array], Array]
    radius: float
    spread: float
    continuous: bool = True
    positive: bool = True
    transform: Callable[[Array], Array] | None = None


def _gaussian_transform(frequency: Array) -> Array:
    return np.asarray(np.exp(-0.5 * frequency**2))


def _gaussian(u: Array) -> Array:
    exponents = np.square(u, out=np.empty(np.shape(u)))
    exponents *= -0.5
    exponents -= 0.5 * np.log(2 * np.pi)
    return np.asarray(np.exp(exponents, out=exponents))


def _fourth_order(u: Array) -> Array:
    return np.asarray(0.5 * (3 - u**2) * _gaussian(u))


def _fourth_order_transform(frequency: Array) -> Array:
    return np.asarray((1 + 0.5 * frequency**2) * _gaussian_transform(frequency))


def _epanechnikov(u: Array) -> Array:
    return np.asarray(1.5 * np.maximum(1 - 4 * u**2, 0.0))


def _biweight(u: Array) -> Array:
    return np.asarray(15 / 8 * np.maximum(1 - 4 * u**2, 0.0) ** 2)


def _rectangle(u: Array) -> Array:
    return np.where(np.abs(u) <= 0.5, 1.0, 0.0)


KERNELS = {
    "gaussian": KernelShape(_gaussian, 8.0, 1.0, transform=_gaussian_transform),
    "biweight": KernelShape(_biweight, 0.5, 28**-0.5),
    "epanechnikov": KernelShape(_epanechnikov, 0.5, 20**-0.5),
    "rectangle": KernelShape(_rectangle, 0.5, 12**-0.5, continuous=False),
    "fourth-order": KernelShape(_fourth_order, 8.0, 1.0, positive=False, transform=_fourth_order_transform),
}


def kernel_shape(name: str) -> KernelShape:
    if name not in KERNELS:
        raise InputError(f"unknown kernel {name!r}; choose from {', '.join(KERNELS)}")
    return KERNELS[name]
