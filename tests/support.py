"""Helpers shared by the tests."""

from pathlib import Path

import numpy as np
import pytest

import rgcv_framework as rgcv

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the shared data are not beside this clone")


def design(shape, sigma=1.0, **layout):
    return rgcv.Design(shape=shape, noise=rgcv.WhiteNoise(shape=shape, sigma=sigma), **layout)


def dense(apply, shape):
    """The matrix of a linear function of arrays of this shape."""
    return np.column_stack([apply(unit.reshape(shape)).ravel() for unit in np.eye(np.prod(shape))])
