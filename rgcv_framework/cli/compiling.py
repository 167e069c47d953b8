"""Explaining the pause while Numba compiles."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event
from tqdm import tqdm


class _Notice(event.Listener):
    said = False

    def on_start(self, event: Any) -> None:
        if not self.said:
            self.said = True
            tqdm.write("Compiling the denoiser for this machine, so this run takes longer.", sys.stderr)

    def on_end(self, event: Any) -> None:
        pass


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """Say once that Numba is compiling. It sends no such event for code that it loads from its cache."""
    with event.install_listener("numba:compile", _Notice()):
        yield
