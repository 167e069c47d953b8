"""From a fit to the bytes of a file that holds it, with a word on whatever the file does not hold."""

import json
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ..contracts.arrays import Array
from ..contracts.errors import InputError
from ..files import images
from ..files.images.picture import Picture
from ..files.images.storing import MAX_ADDED_ERROR, Fit, in_floats, type_name
from ..files.ownership import pixel_digest, record_in

_ONLY_INTEGERS = ("PNG", "JPEG")
_NAMES_TO_LIST = 12


class Written(NamedTuple):
    """`as_tiff` is whether it had to leave the format that was planned."""

    data: bytes
    as_tiff: bool
    notes: list[str]


@dataclass(frozen=True)
class Output:
    """What the user asked for.

    Attributes:
        dtype: A NumPy type's name, "same" or "auto".
        may_be_tiff: Whether the name is rgcv's own choice, and so may change with the type.
    """

    suffix: str
    dtype: str
    may_be_tiff: bool

    @property
    def _format(self) -> str:
        return images.FORMATS[self.suffix]

    def check(self, source: Picture, values: Array) -> None:
        """Refuse, before any work, what could not be written."""
        typed = self._typed(source).with_values(values)
        ready = images.convert(typed, self._format)
        if self.dtype != "auto" and ready.samples.dtype.name != typed.samples.dtype.name:
            raise InputError(
                f"{self._format} cannot hold this image's values or gaps as {type_name(typed)}; use --dtype float32"
            )

    def write(self, source: Picture, fit: Fit, record: dict[str, Any]) -> Written:
        """`record` is stored in the file."""
        picture, format, notes = self._typed(source).with_values(fit.values), self._format, []
        loss, held = fit.loss(picture), type_name(picture)
        cost = f"Rounding and clipping to {held}"
        if loss.matters and self.dtype == "auto" and held not in ("float32", "float64"):
            if format in _ONLY_INTEGERS and not self.may_be_tiff:
                notes.append(f"{cost} cost {loss}. A name that ends in .tif would keep the fit.")
            else:
                picture, format = in_floats(source, fit), "TIFF" if format in _ONLY_INTEGERS else format
                notes.append(
                    f"{cost} would cost {loss}, so the result is {type_name(picture)} {format}, in the same "
                    "units. --dtype same keeps the input's type."
                )
        elif loss.matters:
            notes.append(
                f"{cost} cost {loss}. --dtype float{64 if held == 'float32' else 32} would keep the fit."
            )
        ready = images.convert(picture, format)
        if format != "JPEG":
            record = record | {"pixels": pixel_digest(ready.samples)}
        if source.history and record_in(source.history) is None:
            ready = ready.dropping("the image's history")
        ready = replace(ready, history=json.dumps(record))
        data = images.encode(ready, self.suffix)
        # Few bits are stretched to JPEG's eight, and their error with them.
        error = float(fit.errors.max()) * (255 / (2**picture.bits - 1)) ** 2
        if format == "JPEG" and error and _compression_error(data, ready) > MAX_ADDED_ERROR * error:
            data = images.encode(replace(ready, finest=True))
            if (share := _compression_error(data, ready) / error) > MAX_ADDED_ERROR:
                cost = f"{share:.0%} to the fit's squared error"
                if self.dtype == "auto" and self.may_be_tiff:
                    tiff = replace(self, suffix=".tif").write(source, fit, record)
                    note = f"JPEG's compression would add {cost}, so the result is TIFF. --dtype same keeps JPEG."
                    return Written(tiff.data, True, [note, *tiff.notes])
                notes.append(f"JPEG's compression adds {cost}; -o NAME.png avoids that.")
        if self.suffix.startswith(".ome") and not ready.native["layout"].xml:
            notes.append("The input has no OME metadata, so the result is a plain TIFF.")
        notes += ready.notes[len(source.notes) :]
        if ready.dropped:
            more = len(ready.dropped) - _NAMES_TO_LIST
            notes.append(
                f"Not carried over: {'; '.join(ready.dropped[:_NAMES_TO_LIST])}{f'; and {more} more' * (more > 0)}."
            )
        return Written(data, format != self._format, notes)

    def _typed(self, source: Picture) -> Picture:
        return source if self.dtype in ("auto", "same") else source.as_type(self.dtype)


def _compression_error(data: bytes, picture: Picture) -> float:
    change = images.decode(data, picture.samples.size).samples.astype("f4") - picture.samples
    return float((change**2).mean())
