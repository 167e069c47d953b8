"""The file that holds a fitted curve, surface or additive model: JSON, of which nothing is run as code."""

import inspect
import json
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from . import registry
from .contracts.errors import InputError
from .contracts.noise import Noise
from .engine.models.responses import RESPONSES
from .engine.models.term_sum import TermSum
from .engine.selection import Interval, Selection
from .tasks.additive import additive
from .tasks.additive_selection import AdditiveSelection
from .tasks.axes import Axis
from .tasks.models.columns import Column, level_text
from .tasks.models.fitted import AdditiveModel
from .tasks.models.frame import Frame
from .tasks.models.log_scale import LogScale
from .tasks.points import PointsView
from .tasks.smooth import smooth

FORMAT, VERSION = "rgcv model", 1
MOST_BYTES = 1 << 28
#: Options that concern one run, or that the chosen h replaces.
_PASSING = ("workers", "progress", "edf")


@dataclass(frozen=True, eq=False)
class CurveModel:
    """What `rgcv.load` makes of a saved curve or surface."""

    selection: Selection

    @property
    def columns(self) -> list[str]:
        """The names of x's columns."""
        return list(self.selection.view.x_names)

    def predict(self, x: Any, derivative: int = 0) -> Any:
        """As for a Selection."""
        return self.selection.predict(x, derivative)

    def predict_band(
        self, x: Any, level: float = 0.95, derivative: int = 0, observation: bool = False
    ) -> Interval:
        """As for a Selection."""
        return self.selection.predict_band(x, level, derivative, observation)


def encoded(selection: Selection) -> bytes:
    """Coefficients where the model has them; else its data, options and h, from which it is fitted again."""
    view = selection.view
    assert isinstance(view, PointsView)
    assert view.call is not None
    call = {name: value for name, value in view.call.items() if name not in _PASSING}
    call |= {"h": selection.h, "rng": selection.study.problem.streams.seed}
    record: dict[str, Any] = {"format": FORMAT, "version": VERSION}
    if isinstance(selection, AdditiveSelection):
        record |= _additive_record(selection, call)
    else:
        selection._predictor.check(0)
        axes = [_axis_record(axis) for axis in view.axes]
        record |= {"names": view.x_names, "axes": axes, "tabular": view.tabular, "smooth": _packed(call)}
    content = json.dumps(record, default=listed, allow_nan=False).encode()
    if len(content) > MOST_BYTES:
        raise InputError(
            f"this model would take {len(content) >> 20} MiB, over the limit of {MOST_BYTES >> 20}"
        )
    return content


def _additive_record(selection: AdditiveSelection, call: dict[str, Any]) -> dict[str, Any]:
    model, view = selection.model, selection.view
    label = model.frame.label
    frame = vars(model.frame) | {
        "columns": [_column_record(column) for column in model.frame.columns],
        "label": label if isinstance(label, str | None) else str(label),
    }
    if (state := getattr(model.sum.fitted, "state", lambda: None)()) is None:
        # Of a column that is read both ways, the numbers will do for the labels too.
        given = sorted(view.given, key=lambda pair: pair[0].levels is None)
        call |= {"X": {column.name: floats for column, floats in view.given} | {c.name: f for c, f in given}}
        labels = {column.name for column, _ in given} - {c.name for c, _ in given if c.levels is None}
        return {"frame": frame, "labels": sorted(labels), "additive": _packed(call)}
    return {
        "frame": frame,
        "terms": model.terms,
        "response": {"name": model.response.name, **asdict(model.response)},
        "freedom": model.freedom if np.isfinite(model.freedom) else None,
        "family": selection.study.problem.family.name,
        "sum": vars(model.sum) | {"fitted": state},
    }


def restored(record: dict[str, Any]) -> AdditiveModel | CurveModel:
    if "smooth" in record:
        selection = smooth(**_unpacked(record["smooth"]))
        axes, names = tuple(map(_axis, record["axes"])), tuple(record["names"])
        view = replace(selection.view, axes=axes, x_names=names, tabular=record["tabular"])
        return CurveModel(replace(selection, view=view))
    given = record["frame"]
    scales = tuple(each and LogScale(*each) for each in given.get("scales", ()))
    frame = Frame(**given | {"columns": tuple(map(_column, given["columns"])), "scales": scales})
    if "additive" in record:
        import pandas

        call = _unpacked(record["additive"])
        table = {
            name: pandas.Categorical(x) if name in record["labels"] else x
            for name, x in call.pop("X").items()
        }
        return replace(additive(table, **call).model, frame=frame)
    family: Any = registry.family(record["family"])
    total, response = record["sum"], dict(record["response"])
    total |= {
        "fitted": family.restore(total["fitted"]),
        "seen": [np.array(each, float) for each in total["seen"]],
    }
    law = RESPONSES[response.pop("name")](**response)
    return AdditiveModel(frame, record["terms"], TermSum(**total), law, record["freedom"] or np.inf)


def _axis_record(axis: Axis) -> dict[str, Any]:
    if not axis.is_time:
        return {"origin": axis.origin}
    zone = None if axis.zone is None else str(axis.zone)
    return {"origin": int(axis.origin.astype(np.int64)), "type": axis.origin.dtype.name, "zone": zone}


def _axis(record: dict[str, Any]) -> Axis:
    if "type" not in record:
        return Axis(record["origin"])
    return Axis(np.int64(record["origin"]).astype(record["type"]), record["zone"])


def _column_record(column: Column) -> dict[str, Any]:
    """Levels that JSON cannot hold, such as dates, are found again by their text."""
    levels = None
    if column.levels is not None:
        levels = [own if isinstance(own, str | int) else level_text(own) for own in column.levels.tolist()]
    return vars(column) | {"axis": _axis_record(column.axis), "levels": levels}


def _column(record: dict[str, Any]) -> Column:
    import pandas

    if record["levels"] is not None:
        record |= {
            "levels": pandas.Index(record["levels"], dtype=object),
            "fitted": np.array(record["fitted"], bool),
        }
    record["axis"] = _axis(record["axis"])
    return Column(**record)


def _packed(value: Any) -> Any:
    """An argument of a task, as plain data."""
    if isinstance(value, dict):
        return {"items": [[_packed(key), _packed(item)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        return [_packed(item) for item in value]
    if isinstance(value, range):
        return {"range": [value.start, value.stop, value.step]}
    if np.ndim(value):
        array = np.asarray(value)
        return {"array": np.ma.masked_invalid(array)} if array.dtype.kind in "fb" else array.tolist()
    for kind, (_, method) in registry.KINDS.items():
        if hasattr(value, method):
            return {"kind": kind, **described(value() if inspect.isclass(value) else value, kind)}
    if callable(value) or isinstance(value, Noise):
        raise InputError("a model can be saved only if its family and its noise model are registered ones")
    return value


def _unpacked(value: Any) -> Any:
    match value:
        case list():
            return [_unpacked(item) for item in value]
        case {"items": items}:
            return {key: _unpacked(item) for key, item in items}
        case {"range": ends}:
            return range(*ends)
        case {"array": values}:
            return np.array(values, dtype=float)
        case {"kind": kind, "name": name, "options": options}:
            return registry.registry().build(kind, name, options)
    return value


def described(plugin: Any, kind: str) -> dict[str, Any]:
    """Its registered name, and the options that make it again."""
    names = list(inspect.signature(type(plugin)).parameters)
    if not (plugin.name in registry.registry().names(kind) and all(hasattr(plugin, name) for name in names)):
        raise InputError(
            f"{plugin.name!r} cannot be saved: only a registered {kind} can, which keeps each option under its own name"
        )
    return {"name": plugin.name, "options": {name: getattr(plugin, name) for name in names}}


def listed(value: object) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise InputError(f"an option of type {type(value).__name__} cannot be saved")
