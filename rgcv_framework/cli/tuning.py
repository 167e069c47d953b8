"""What the options that bear on the choice of h mean for a task."""

from dataclasses import dataclass
from typing import Any

from ..contracts.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Tuning:
    """As plain values, which can be sent to a cluster."""

    family: str | None
    family_options: dict[str, Any]
    criterion: str | None
    criterion_options: dict[str, Any]
    noise: str | None
    noise_options: dict[str, Any]
    sigma: float | None
    h: tuple[float, ...]
    edf: float | None
    bounds: tuple[tuple[float, float], ...]
    step: int | None
    replicates: int | None
    tolerance: float | None
    seed: int
    workers: int | None

    def keywords(self, default_family: str | None = None) -> dict[str, Any]:
        """The arguments for a task. What the user left out stays at the task's default."""
        given = {
            "family": _plugin("family", self.family, self.family_options, default_family),
            "criterion": _plugin("criterion", self.criterion, self.criterion_options),
            "noise": _plugin("noise", self.noise, self.noise_options),
            "sigma": self.sigma,
            "h": self.h[0] if len(self.h) == 1 else self.h or None,
            "edf": self.edf,
            "bounds": self._bounds(),
            "replicates": self.replicates,
            "tolerance": self.tolerance,
            "rng": self.seed,
            "workers": self.workers,
        }
        return {key: value for key, value in given.items() if value is not None}

    def _bounds(self) -> Any:
        if self.step is None:
            return self.bounds[0] if len(self.bounds) == 1 else self.bounds or None
        if len(self.bounds) != 1 or not all(end.is_integer() for end in self.bounds[0]):
            raise InputError("--step needs one --bounds LOW HIGH, in whole numbers")
        low, high = map(int, self.bounds[0])
        return range(low, high + 1, self.step)


def _plugin(kind: str, name: str | None, options: dict[str, Any], default: str | None = None) -> Any:
    from .. import registry

    if not options and name in (None, "auto"):
        return name
    if not (name := name or default):
        raise InputError(f"options for the {kind} need its name too: add --{kind} NAME")
    try:
        built = getattr(registry, kind)(name, **options)
    except InputError:
        raise
    except (TypeError, ValueError, LookupError) as error:
        raise InputError(f"the {kind} {name!r} cannot use the options {options}: {error}") from error
    return built if options else name
