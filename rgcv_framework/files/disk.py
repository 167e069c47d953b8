"""Reading inputs, and writing outputs whole without ever touching an input."""

import os
import secrets
import shutil
import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..contracts.errors import InputError

_ENDINGS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


def read_bytes(path: Path, limit: int) -> bytes:
    """The content of a file of at most `limit` bytes."""
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            # A pipe has no size until it is read.
            data = b"" if size > limit else file.read(size or limit + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from error
    if max(size, len(data)) > limit:
        raise InputError(f"the file is over the limit of {limit / 1e6:,.0f} MB")
    if not data:
        raise InputError("the file is empty")
    return data


def write_whole(path: Path, data: bytes) -> None:
    """Write a file so that it appears complete or not at all, creating its folder if need be."""
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".rgcv-{secrets.token_hex(6)}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with _removed_afterwards(partial):
            with partial.open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if target.is_file():
                shutil.copymode(target, partial)
            partial.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


@contextmanager
def _removed_afterwards(path: Path) -> Iterator[None]:
    """Also if the process is told to end meanwhile, which by default runs no `finally`."""

    def end(number: int, frame: object) -> None:
        path.unlink(missing_ok=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    may_handle = threading.current_thread() is threading.main_thread()
    fatal = [number for number in _ENDINGS if may_handle and signal.getsignal(number) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, end)
    try:
        yield
    finally:
        path.unlink(missing_ok=True)
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


def check_targets(inputs: Iterable[Path], targets: Iterable[Path]) -> None:
    """Refuse, before any work is done, targets that are inputs, coincide, or cannot be written."""
    sources = {_identity(path): path for path in inputs if path.exists()}
    taken: set[str] = set()
    for target in targets:
        real = Path(os.path.realpath(target))
        if real.exists():
            if source := sources.get(_identity(real)):
                raise InputError(f"writing {target} would overwrite the input {source}; choose another name")
            if not real.is_file():
                raise InputError(f"cannot write {target}: it exists and is not a regular file")
        # Many file systems ignore case.
        if (key := str(real).casefold()) in taken:
            raise InputError(f"two results would both be written to {target}; give them different names")
        taken.add(key)
        folder = next(parent for parent in real.parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise InputError(f"cannot write {target}: {folder} is not a writable folder; use -o")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
