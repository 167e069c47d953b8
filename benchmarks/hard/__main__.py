"""Whether default fits of hard scenes and curves are better than the data, and whether their verdicts hold."""

import argparse
import importlib
import zlib
from typing import NamedTuple

import numpy as np

import rgcv_framework as rgcv
from benchmarks.harness import print_table


class Record(NamedTuple):
    name: str
    noise: str
    over_input: float
    stated_over_true: float
    verdict: str


def fitted(kind, case, rng):
    """The default result, the data and the truth."""
    if kind == "curves":
        x, y, truth = case(rng)
        return rgcv.smooth(x, y, workers=1), y, truth
    y, truth = case(rng)
    return rgcv.denoise(y, channel_axis=2 if y.shape[2:] == (3,) else None, workers=1), y, truth


def records(kind, half, seeds):
    module = importlib.import_module(f"benchmarks.hard.{kind}")
    for name, case in getattr(module, kind.upper()).items():
        if half == "all" or (name in module.HELD_OUT) == (half == "held-out"):
            for seed in range(seeds):
                result, y, truth = fitted(
                    kind, case, np.random.default_rng([zlib.crc32(name.encode()), seed])
                )
                error = np.mean((result.fit - truth) ** 2)
                ratios = error / np.mean((y - truth) ** 2), np.sqrt(result.risk / error)
                yield Record(name, result.noise.name, *ratios, str(result.verdict))


def summary(found):
    _, _, over_input, stated, verdicts = map(np.array, zip(*found, strict=True))
    promised = verdicts != "unreliable"
    shares = (
        over_input > 1.05,
        over_input > 2,
        ~promised,
        over_input[promised] <= 1,
        np.abs(np.log2(stated[promised])) <= 1,
    )
    return [len(found), *(f"{share.mean():.1%}" for share in shares)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="+", choices=["scenes", "later_scenes", "curves"])
    parser.add_argument("--half", choices=["development", "held-out", "all"], default="held-out")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    for kind in arguments.kinds:
        found = list(records(kind, arguments.half, arguments.seeds))
        print_table(["case", "noise", "squared error / the input's", "stated / true error", "verdict"], found)
        header = [
            "fits",
            "over 1.05",
            "over 2",
            "unreliable",
            "of the rest: no worse",
            "error within a factor 2",
        ]
        print_table(header, [summary(found)])


if __name__ == "__main__":
    main()
