"""`rgcv predict`."""

from pathlib import Path
from typing import Any

import pandas as pd

from ..contracts.errors import InputError
from ..files import tables
from ..files.ownership import check_results, write_result
from ..files.tables import Dialect, TableFile, read_table
from ..saved import CurveModel
from ..settings import Settings, load
from ..tasks.models.columns import level_text
from . import console


def predict(
    model_path: Path,
    path: Path,
    output: Path | None,
    level: float,
    observation: bool,
    force: bool,
    **dialect: Any,
) -> None:
    output = tables.output_name(path, output, "predicted")
    check_results([path, model_path], [output], force)
    if isinstance(model := load(model_path), Settings):
        raise InputError(f"{model_path} holds settings for images; pass it to `rgcv denoise` with --use")
    levels = (
        {}
        if isinstance(model, CurveModel)
        else {c.name: c for c in model.frame.columns if c.levels is not None}
    )
    with console.naming(path):
        table = read_table(path, Dialect(**dialect), model.columns)
        frame = pd.DataFrame(
            {
                name: _column(table, name, levels[name].texts if name in levels else None)
                for name in model.columns
            }
        )
        low, high = model.predict_band(frame, level, observation=observation)
        band = "new" if observation else "fit"
        added = pd.DataFrame({"fit": model.predict(frame), f"{band}_low": low, f"{band}_high": high})
        content = tables.encode(
            table, {name: added[name].to_numpy() for name in added}, output.suffix, seal=True
        )
    write_result(output, content, force)
    if missing := int(added.fit.isna().sum()):
        table.notes.append(
            f"{missing} of {len(added)} rows lack a value that the model needs, and get no fit."
        )
    for note in (*table.notes, *tables.losses(table, content), f"Wrote {output}"):
        console.say(note)


def _column(table: TableFile, name: str, levels: list[str] | None) -> Any:
    column = table.find(name)
    if levels is None:
        return table.positions(column) if table.kind(column) == "date" else table.numbers(column)
    texts = table.categories(column, levels)
    if levels == ["False", "True"]:
        return [text and text.capitalize() for text in texts]
    # The level 1 may be written as 1.0.
    return (
        table.numbers(column)
        if table.kind(column) == "number"
        and not set(texts) <= {*levels, None}
        and all(map(_is_number, levels))
        else texts
    )


def _is_number(level: str) -> bool:
    """Whether it is written as a number would be, unlike 007."""
    try:
        return level_text(float(level)) == level
    except ValueError:
        return False
