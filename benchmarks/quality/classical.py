"""First-kind integral equations from Hansen's Regularization Tools and their kin, by the midpoint rule."""

import numpy as np
from scipy import optimize


def problems(n=120):
    """Each name's operator and unknown, from mildly to severely ill-posed."""
    t = (np.arange(n) + 0.5) / n
    s, angle = t[:, None], np.pi * (t - 0.5)
    lag = np.maximum(s - t + 0.5 / n, 1e-9)
    ramp = 20 * t
    pulse = np.select(
        [ramp < 2, ramp < 3], [0.1875 * ramp**2, 0.75 + (ramp - 2) * (3 - ramp)], 0.75 * np.exp(6 - 2 * ramp)
    )
    slit = (np.cos(angle[:, None]) + np.cos(angle)) * np.sinc(np.sin(angle[:, None]) + np.sin(angle))

    def bump(u):
        return (1 + np.cos(np.pi * u / 3)) * (np.abs(u) < 3)

    return {
        "abel": (np.tri(n) / np.sqrt(np.abs(s - t) + 0.5 / n) / n, np.exp(-20 * (t - 0.4) ** 2)),
        "integration": (np.tri(n) / n, np.sin(2 * np.pi * t) + t),
        "deriv2": (np.minimum(s, t) * (np.maximum(s, t) - 1) / n, t),
        "phillips": (bump(12 * (s - t)) * 12 / n, bump(12 * t - 6)),
        "heat": (np.exp(-1 / (4 * lag)) / (2 * np.sqrt(np.pi) * lag**1.5) / n, pulse),
        "blur": (np.exp(-0.5 * ((s - t) / 0.02) ** 2) / n, np.sin(9 * t) + (t > 0.5)),
        "gravity": (
            0.25 / (0.0625 + (s - t) ** 2) ** 1.5 / n,
            np.sin(np.pi * t) + 0.5 * np.sin(2 * np.pi * t),
        ),
        "shaw": (slit**2 * np.pi / n, 2 * np.exp(-6 * (angle - 0.8) ** 2) + np.exp(-2 * (angle + 0.5) ** 2)),
        "foxgood": (np.hypot(s, t) / n, t),
        "baart": (np.exp(np.pi / 2 * s * np.cos(np.pi * t)) * np.pi / n, np.sin(np.pi * t)),
        "wing": (t * np.exp(-s * t**2) / n, (np.abs(t - 0.5) < 1 / 6) * 1.0),
    }


def least_error(K, y, unknown):
    """The least squared error that any h gives with the identity as the penalty, and that h."""
    left, sizes, right = np.linalg.svd(K, full_matrices=False)
    hs = sizes[0] ** 2 * np.logspace(-14, 1, 600)
    errors = np.sum(((sizes / (sizes**2 + hs[:, None]) * (y @ left)) @ right - unknown) ** 2, axis=1)
    return errors.min(), hs[errors.argmin()]


def least_non_negative_error(K, y, unknown):
    """The same among solutions with no negative entry."""
    hs, eye = np.linalg.norm(K, 2) ** 2 * np.logspace(-12, 0, 100), np.eye(len(unknown))
    solutions = [
        optimize.nnls(np.vstack([K, h**0.5 * eye]), np.pad(y, (0, len(eye))), maxiter=9999)[0] for h in hs
    ]
    errors = np.sum((solutions - unknown) ** 2, axis=1)
    return errors.min(), hs[errors.argmin()]
