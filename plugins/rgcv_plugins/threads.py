"""Sharing one computation among the threads that its design allows."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


def in_threads(work: Callable[[Job], Result], jobs: Sequence[Job], threads: int) -> list[Result]:
    """The results in order, so that sums of them do not depend on the number of threads."""
    if min(threads, len(jobs)) <= 1:
        return list(map(work, jobs))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, jobs))
