"""Running the jobs of a batch on a Dask cluster.

Files travel as bytes, and only this process writes. So the workers need no shared disk, and one that
dies leaves nothing behind: the scheduler gives its file to another.
"""

import functools
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

from ..contracts.errors import InputError
from ..files.extras import library
from .processing import Job, Product

Key = TypeVar("Key")

_CONNECT_SECONDS = 10
# Each job spreads over its worker's threads by itself, and the compiled denoisers are not re-entrant.
_ONE_AT_A_TIME = threading.Lock()


def run_on_cluster(
    address: str, jobs: Iterable[tuple[Key, Job]]
) -> Iterator[tuple[Key, Callable[[], Product]]]:
    """The key of each job as it ends, with a function that returns its product or raises its error."""
    distributed = library("distributed", "--scheduler", "dask")
    try:
        # A client that fails on a malformed address takes long to close.
        distributed.comm.addressing.get_address_host_port(address)
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        running: dict[Any, Key] = {}
        finished = distributed.as_completed(loop=client.loop)

        def collect() -> tuple[Key, Callable[[], Product]]:
            future = next(finished)
            return running.pop(future), future.result

        for key, job in jobs:
            # Dask advises scattering large arguments, but scattered data die with their worker.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                future = client.submit(functools.partial(_run_on_worker, job), pure=False)
            running[future] = key
            finished.add(future)
            # Enough in flight to keep every worker busy, without holding the whole folder in memory.
            while len(running) >= 2 * max(1, len(client.nthreads())):
                yield collect()
        while running:
            yield collect()


def _run_on_worker(job: Job) -> Product:
    from distributed import get_worker

    threads = job.task.tuning.workers or get_worker().state.nthreads
    with _ONE_AT_A_TIME:
        return replace(job, task=job.task.with_workers(threads)).run()
