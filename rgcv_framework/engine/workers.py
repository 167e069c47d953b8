"""Who computes the products."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeVar

from ..contracts.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Workers:
    """The `workers` and `progress` options.

    Attributes:
        threads: How many threads may run at once.
        requested: Whether the user asked for concurrency, which a function of theirs needs.
    """

    threads: int = 1
    requested: bool = False
    executor: Executor | None = None
    progress: bool = False

    @classmethod
    def from_options(cls, workers: int | Executor | None, progress: bool) -> "Workers":
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        if workers is None:
            return cls(cores, progress=progress)
        if isinstance(workers, Executor):
            return cls(1, True, workers, progress)
        if isinstance(workers, Integral) and (workers > 0 or workers == -1):
            return cls(cores if workers == -1 else int(workers), True, progress=progress)
        raise InputError(
            f"workers must be a positive count, -1 for all cores, or an Executor, not {workers!r}"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # An executor cannot travel, and a task that has travelled should not spread further.
        return Workers, ()

    def map(
        self, function: Callable[[Item], Result], items: Sequence[Item], label: str, *, concurrent: bool
    ) -> list[Result]:
        """The results in order, computed side by side if that is allowed."""
        if not concurrent or len(items) == 1 or (self.executor is None and self.threads == 1):
            return self._collect(map(function, items), len(items), label)
        if self.executor is not None:
            return self._collect(self.executor.map(function, items), len(items), label)
        from .blas import single_threaded_blas

        with single_threaded_blas(), ThreadPoolExecutor(self.threads) as pool:
            return self._collect(pool.map(function, items), len(items), label)

    def _collect(self, results: Any, total: int, label: str) -> list[Any]:
        if not self.progress:
            return list(results)
        from tqdm.auto import tqdm

        return list(tqdm(results, desc=label, total=total, leave=False))
