"""The hooks. Each returns classes that have a `name` and take their options as keywords."""

from typing import Any, Protocol

import pluggy

PROJECT = "rgcv"
hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


class Hooks(Protocol):
    @hookspec
    def rgcv_families(self) -> list[type[Any]]:
        """Smoother families: classes with `bind(design)`."""

    @hookspec
    def rgcv_criteria(self) -> list[type[Any]]:
        """Criteria: classes with `score(terms)`."""

    @hookspec
    def rgcv_noise_models(self) -> list[type[Any]]:
        """Noise models: classes with `fit(y, layout)`."""

    @hookspec
    def rgcv_terms(self) -> list[type[Any]]:
        """Terms of a formula: classes with `parts(arguments)`."""
