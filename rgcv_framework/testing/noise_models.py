"""The contract of a noise model."""

from typing import Any

import numpy as np

from ..contracts.arrays import Array
from ..contracts.design import Layout
from ..contracts.errors import InputError
from ..contracts.noise import Noise
from .common import SIGMA, blamed, configured, require, require_close

DRAWS = 40


def check_noise_model(model: Any) -> None:
    """Check that a noise model's draws agree with what it declares, on a curve and on an image.

    It may refuse one of them by raising `InputError`.

    Args:
        model: A registered name, a class or an instance.
    """
    model = configured(model, "noise model")
    rng = np.random.default_rng(1)
    ramp = np.linspace(1, 2, 128)
    cases = {
        "a curve": (np.sin(4 * np.linspace(0, 1, 400)) + 2, np.linspace(0, 1, 400)),
        "an image": (np.outer(ramp, ramp), None),
    }
    refused = 0
    for name, (truth, x) in cases.items():
        y = truth + SIGMA * rng.standard_normal(truth.shape)
        given = y.copy()
        with blamed(f"the noise model {model.name!r} on {name}"):
            try:
                noise = model.fit(given, Layout(shape=y.shape, x=x))
            except InputError:
                refused += 1
                continue
            require(np.array_equal(given, y), "`fit` modified y")
            _check_noise(noise, y, transferable=x is None)
    require(refused < len(cases), f"the noise model {model.name!r} refused both a curve and an image")


def _check_noise(noise: Noise, y: Array, *, transferable: bool) -> None:
    require(isinstance(noise, Noise), "`fit` must return an rgcv.Noise")
    require(
        noise.shape == y.shape and 0 < noise.sigma < np.inf, "the noise needs y's shape and a positive sigma"
    )
    draws = np.array([noise.draw(np.random.default_rng(seed)) for seed in range(DRAWS)])
    require(draws.shape[1:] == y.shape, f"`draw` returned shape {draws.shape[1:]}, not {y.shape}")
    require(
        np.array_equal(noise.draw(np.random.default_rng(0)), draws[0]),
        "`draw` must use only the rng it is given",
    )
    require_close(np.sqrt(np.mean(draws**2)), noise.sigma, "the draws' root mean square is not `sigma`", 0.1)
    variance = np.broadcast_to(noise.variance(), y.shape)
    require_close(variance.mean(), noise.sigma**2, "the mean of `variance()` is not `sigma` squared", 0.1)
    standard = draws / np.sqrt(np.maximum(variance, 1e-300))
    require_close(np.mean(standard**2), 1.0, "the draws do not follow `variance()`", 0.15)
    if noise.independent:
        correlation = np.mean(standard[..., 1:] * standard[..., :-1])
        require(
            abs(correlation) < 0.05, "it declares `independent`, but neighbours in its draws are correlated"
        )
    factors = noise.level_factors(np.random.default_rng(0), 100)
    require(
        np.shape(factors) == (100,) and np.all(factors > 0),
        "`level_factors` must give `count` positive values",
    )
    if transferable:
        crop = y[:40, :50]
        moved = noise.transfer(crop).draw(np.random.default_rng(0))
        require(moved.shape == crop.shape, "after `transfer`, draws must have the new shape")
