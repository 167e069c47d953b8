"""A finished search of a model that was fitted by scoring."""

import functools
from dataclasses import dataclass, fields

from ...contracts.arrays import Array, H, key_of
from ...contracts.verdict import Finding
from ..study import Study
from .scoring import Working


@dataclass(frozen=True, kw_only=True, eq=False)
class ModelStudy(Study):
    """The study of a working problem, whose `fit` is on y's scale.

    Attributes:
        offset: At every row.
        serial: Correlation that showed before the basis grew, and was not modelled or is in doubt.
    """

    working: Working
    offset: Array
    serial: tuple[Finding, ...]

    @functools.cached_property
    def _settled(self) -> dict[bytes, tuple[Working, Array]]:
        return {}

    def settled(self, h: H) -> tuple[Working, Array]:
        """The model at h, and its linear predictor. The latest is kept."""
        if (key := key_of(h)) not in self._settled:
            working = self.working
            if not (working.is_linear or self.noise_free):
                edf = float(self.outcome.terms(self.outcome.choice).edf)
                working = working.settled(h, edf, self.outcome.variance)
            self._settled.clear()
            self._settled[key] = working, working.predictor(h) + self.offset
        return self._settled[key]

    def fit(self, h: H) -> Array:
        return self.working.response.mean(self.settled(h)[1])

    def of_working(self) -> Study:
        """With the working response's own fit."""
        return Study(**{field.name: getattr(self, field.name) for field in fields(Study)})
