"""Holding BLAS to one thread for as long as any call needs that."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import threadpool_limits

_LOCK = threading.Lock()
_limit = ExitStack()
_holders = 0


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """The limit is the whole process's, so of overlapping calls the first sets it and the last lifts it."""
    global _holders
    with _LOCK:
        if not _holders:
            _limit.enter_context(threadpool_limits(1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _LOCK:
            _holders -= 1
            if not _holders:
                _limit.close()
