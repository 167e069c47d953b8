"""Knowing rgcv's own results, as it wrote them, from every other file."""

import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..contracts.errors import InputError
from .disk import check_targets, read_bytes, write_whole
from .limits import MAX_PIXELS

#: In the head of every report.
_GENERATOR = b'<meta name="generator" content="rgcv">'
_SETTINGS = (b'{"format": "rgcv settings", ', b'{"format": "rgcv model", ')


def pixel_digest(samples: Any) -> str:
    """Editors carry a file's metadata over, so its record has to vouch for the pixels too."""
    return hashlib.sha256(np.ascontiguousarray(samples, samples.dtype.newbyteorder("<")).data).hexdigest()


def record_in(history: str) -> dict[str, Any] | None:
    """What rgcv recorded of the job that made an image; None if this history is another program's."""
    with suppress(ValueError, RecursionError):
        record = json.loads(history)
        if isinstance(record, dict) and {"fingerprint", "summary"} <= record.keys():
            return record
    return None


def is_ours(path: Path, max_pixels: int = MAX_PIXELS) -> bool:
    """Whether this is an image, table, report or settings file that rgcv wrote, and that nobody has worked on since."""
    from .tables import is_result, is_table_name

    try:
        data = read_bytes(path, 32 * max(max_pixels, MAX_PIXELS))
        if path.suffix.lower() in (".html", ".htm"):
            return _GENERATOR in data[:1000]
        if data.startswith(_SETTINGS):
            return True
        return is_result(data) if is_table_name(path) else _is_our_image(data, max_pixels)
    except InputError:
        return False


def _is_our_image(data: bytes, max_pixels: int) -> bool:
    from . import images

    if (record := record_in(images.history(data, max_pixels))) is None:
        return False
    with suppress(InputError):  # a result that has been cut short is still ours
        if "pixels" in record:
            return bool(record["pixels"] == pixel_digest(images.decode(data, max_pixels).samples))
    return True


def check_ours(path: Path, max_pixels: int = MAX_PIXELS) -> None:
    """Refuse a target that holds anything but an earlier result."""
    if path.is_file() and path.stat().st_size and not is_ours(path, max_pixels):
        raise InputError(
            f"{path} exists, and is not a result as rgcv wrote it; choose another name, or add --force to overwrite it"
        )


def check_writable(path: Path) -> None:
    # Replacing a file needs no permission on it, and the superuser has them all.
    if path.is_file() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise InputError(f"{path} is read-only; choose another name, or add --force to overwrite it")


def check_replaceable(path: Path, force: bool, max_pixels: int = MAX_PIXELS) -> None:
    if not force:
        check_writable(path)
        check_ours(path, max_pixels)


def check_results(inputs: Iterable[Path], targets: Sequence[Path], force: bool) -> None:
    """Refuse, before any work, what `write_result` would, and what would overwrite an input."""
    check_targets(inputs, targets)
    for target in targets:
        check_replaceable(target, force)


def write_result(path: Path, data: bytes, force: bool, max_pixels: int = MAX_PIXELS) -> None:
    """The target is checked again, since it may have appeared or changed during the work."""
    check_replaceable(path, force, max_pixels)
    write_whole(path, data)
