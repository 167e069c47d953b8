"""A complete rgcv plugin: exponential smoothing, and the BIC."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
from scipy.ndimage import convolve1d

import rgcv_framework as rgcv


@dataclass
class Exponential:
    name = "exponential"
    mode: str = "reflect"

    def bind(self, design):
        if design.x is not None and np.any(np.diff(design.x, axis=0) < 0):
            raise rgcv.InputError("exponential smoothing needs rows in the order of x")

        def apply(v, h):
            weights = np.exp(-np.abs(np.arange(-len(v), len(v) + 1)) / h)
            return convolve1d(v, weights / weights.sum(), axis=0, mode=self.mode)

        return SimpleNamespace(bounds=(0.2, design.shape[0]), apply=apply, linear=True)


class BIC:
    name = "bic"

    def score(self, terms):
        return terms.rss / (1 - terms.t) ** np.log(terms.n)


rgcv_families = rgcv.hookimpl(lambda: [Exponential])
rgcv_criteria = rgcv.hookimpl(lambda: [BIC])
