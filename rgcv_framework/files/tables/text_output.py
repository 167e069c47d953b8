"""A table written as delimited text, with the user's cells as they were."""

import hashlib
import math
import re

from . import cells
from .grid import Additions, Grid

_FORMULA = re.compile(r"\s*[-=+@]\s*\S")
#: A signed number with a unit or more digits after it, as in -80C or +41 00 000, is no formula.
_HARMLESS = re.compile(
    r"\s*(?:[-+](?:inf|nan)|-+|[-+] ?[.,]?\d[\d.,]*+(?:e[-+]?\d+)?+"
    r"(?:(?: ?(?:[^\W\d]|°)| \(?\d)(?!.*[^\W\d][\w.]*\s*\()[^|!=]*)?)\s*",  # with no call and no reference
    re.IGNORECASE,
)
#: Spares most cells the tests above.
_MAY_RUN = re.compile(r"[=+@\s]|-(?![\d.,]*$)")
#: A text file has no room for metadata, so one number carries a checksum, in digits past any float's precision.
_CHECK_DIGITS = 8
_SEAL = re.compile(rb"(\d[.,]\d{20})(\d{%d})(?=e[-+]\d)" % _CHECK_DIGITS)


def write_text(
    grid: Grid, additions: Additions, prose: set[int], delimiter: str, mark: str, seal: bool
) -> bytes:
    """The grid with new cells to its right. The rows in `prose` are titles, notes and comments."""
    width = max(len(grid.rows[index]) for index in additions)
    if grid.delimiter != " ":
        width = max(width, *(len(row) for index, row in enumerate(grid.rows) if index not in grid.comments))
    blank = [""] * len(next(iter(additions.values())))
    numbered = (
        i for i in reversed(additions) if isinstance(last := additions[i][-1], float) and math.isfinite(last)
    )
    sealed = next(numbered, None) if seal else None
    lines = []
    for index, row in enumerate(grid.rows):
        if grid.texts and index in prose and (index in grid.comments or grid.delimiter == " "):
            pieces = grid.texts[index].split(delimiter)
            lines.append(
                delimiter.join(f"'{text}" if _would_run(text.lstrip('"')) else text for text in pieces)
            )
            continue
        line = _as_written(grid, index, delimiter)
        if index in additions or len(row) == width:
            added = [_spelled(value, delimiter, mark) for value in additions.get(index, blank)]
            if index == sealed:
                digits = f"{additions[index][-1]:.20e}".replace("e", "0" * _CHECK_DIGITS + "e")
                added[-1] = joined([digits.replace(".", mark)], delimiter)
            line += delimiter * (width - len(row) + 1) + delimiter.join(added)
        lines.append(line)

    def encoded() -> bytes:
        return "".join(line + grid.newline for line in lines).encode(grid.encoding, errors="replace")

    if sealed is not None:
        before, _, after = lines[sealed].rpartition("0" * _CHECK_DIGITS + "e")
        lines[sealed] = f"{before}{_checksum(_ascii(encoded())).decode()}e{after}"
    return encoded()


def is_sealed(data: bytes) -> bool:
    """Whether `write_text` wrote this with a seal, and no cell has changed since."""
    text = _ascii(data)
    return _checksum(text) in {digits for _, digits in _SEAL.findall(text)}


def _ascii(data: bytes) -> bytes:
    """Digits look the same in every encoding without the zero bytes. Version control may change line ends."""
    return data.translate(None, b"\0\r\n")


def _checksum(text: bytes) -> bytes:
    digest = hashlib.sha256(_SEAL.sub(rb"\1", text)).digest()
    return b"%0*d" % (_CHECK_DIGITS, int.from_bytes(digest) % 10**_CHECK_DIGITS)


def _as_written(grid: Grid, index: int, delimiter: str) -> str:
    row = grid.rows[index]
    runs = any(map(_would_run, filter(_MAY_RUN.match, row)))
    # A quote that is left open would take in the new cells.
    if (
        grid.texts
        and delimiter == grid.delimiter
        and not (runs or grid.padded or grid.texts[index].count('"') % 2)
    ):
        return grid.texts[index]
    return joined([_defused(cell) for cell in row] if runs else row, delimiter)


def joined(row: list[str], delimiter: str) -> str:
    special = {delimiter, '"', "\r", "\n"}
    return delimiter.join(
        cell if special.isdisjoint(cell) else '"' + cell.replace('"', '""') + '"' for cell in row
    )


def _spelled(value: str | float, delimiter: str, mark: str) -> str:
    if isinstance(value, str):
        return joined([_defused(value)], delimiter)
    text = "" if math.isnan(value) else repr(value).replace(".", mark)
    return f'"{text}"' if delimiter in text else text


def _would_run(cell: str) -> bool:
    return bool(_FORMULA.match(cell)) and not _HARMLESS.fullmatch(cell) and not cells.number(cell)


def _defused(cell: str) -> str:
    """Text that a spreadsheet would run as a formula, behind the apostrophe that keeps it text."""
    return f"'{cell}" if _would_run(cell) else cell
