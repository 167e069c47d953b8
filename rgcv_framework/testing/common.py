"""Small data sets and assertions that the checks share."""

import contextlib
import inspect
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..contracts.arrays import Array
from ..registry import KINDS, registry

SIGMA = 0.1


class Example(NamedTuple):
    """Data to try a plugin on.

    Attributes:
        layout: The keywords of `Layout`, other than the shape.
    """

    name: str
    y: Array
    layout: dict[str, Any]


def examples() -> list[Example]:
    rng = np.random.default_rng(1)
    x, points = rng.random(40), rng.random((40, 2))
    rows, columns = np.mgrid[:12, :11]
    picture = np.sin(rows / 3) + (columns > 5)
    truths = [
        Example("a 1-D grid", np.sin(np.arange(40) / 6), {}),
        Example("a curve", np.sin(6 * x), {"x": x}),
        Example("a weighted curve", np.sin(6 * x), {"x": x, "weights": rng.uniform(0.5, 2.0, 40)}),
        Example("an image", picture, {}),
        Example("a colour image", picture[:8, :7, None] * [1.0, 0.5, 0.2], {"channel_axis": 2}),
        Example("scattered points", np.sin(4 * points[:, 0]) + points[:, 1] ** 2, {"x": points}),
    ]
    return [truth._replace(y=truth.y + SIGMA * rng.standard_normal(truth.y.shape)) for truth in truths]


def configured(plugin: Any, kind: str) -> Any:
    """An instance, from a registered name, a class or an instance."""
    if isinstance(plugin, str):
        return registry().build(kind, plugin, {})
    method = KINDS[kind].method
    require(isinstance(getattr(plugin, "name", None), str), f"a {kind} needs a `name` that is a string")
    require(callable(getattr(plugin, method, None)), f"a {kind} needs a `{method}` method")
    with blamed(f"making the {kind} {plugin.name!r} with its default options"):
        return plugin() if inspect.isclass(plugin) else plugin


def require(condition: object, message: str) -> None:
    if not condition:
        raise AssertionError(message)


def require_close(
    actual: Any, expected: Any, message: str, tolerance: float, scale: float | None = None
) -> None:
    require(
        np.shape(actual) == np.shape(expected),
        f"{message}: shape {np.shape(actual)}, not {np.shape(expected)}",
    )
    error = float(np.max(np.abs(np.subtract(actual, expected))))
    require(error <= tolerance * (scale or np.max(np.abs(expected))), f"{message}: off by {error:.3g}")


@contextlib.contextmanager
def blamed(context: str) -> Iterator[None]:
    """Turn any failure into an AssertionError that says where it happened."""
    try:
        yield
    except AssertionError as error:
        raise AssertionError(f"{context}: {error}") from error
    except Exception as error:
        raise AssertionError(f"{context}: {type(error).__name__}: {error}") from error
