"""Explaining the pause while Numba compiles."""

import sys
from contextlib import AbstractContextManager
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


def announcing_compilation() -> AbstractContextManager[object]:
    """Say once that Numba is compiling. It sends no such event for code that it loads from its cache."""
    listening: AbstractContextManager[object] = event.install_listener("numba:compile", _Notice())
    return listening
