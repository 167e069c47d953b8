"""Time every job beside its peer, at the usual size and at ten times that, and print a table for each."""

import argparse
import importlib
import math
import pkgutil
import platform
from importlib.metadata import version
from pathlib import Path

from benchmarks.harness import print_table

AREAS = [
    module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]) if module.name != "__main__"
]


def row(timing, scale):
    ratio = timing.seconds / timing.peer_seconds
    target = (
        ""
        if timing.target is None or scale > 1
        else f"{timing.target:g}" + (", **missed**" if ratio > timing.target else "")
    )
    figures = ["-" if math.isnan(value) else float(value) for value in (timing.peer_seconds, ratio)]
    peak = "" if timing.peak_mb is None else f"{timing.peak_mb:.0f}"
    return [timing.job, float(timing.seconds), timing.peer, *figures, target, peak, timing.note]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", default=AREAS, help=f"any of {', '.join(AREAS)}")
    parser.add_argument("--scale", type=int, choices=(1, 10), action="append")
    options = parser.parse_args()
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "scikit-image", "numba"))
    print(f"Python {platform.python_version()} on {platform.machine()}; {libraries}\n")
    for scale in options.scale or (1, 10):
        print("## The usual size\n" if scale == 1 else "## Ten times that\n")
        modules = (importlib.import_module(f"benchmarks.speed.{area}") for area in options.areas)
        header = ["job", "seconds", "peer", "its seconds", "ratio", "target", "peak MB", "note"]
        print_table(header, (row(timing, scale) for module in modules for timing in module.run(scale)))


if __name__ == "__main__":
    main()
