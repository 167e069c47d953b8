"""Simulate every family, noise and size, and print how well the accuracy estimates hold."""

import argparse
import functools
import re
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from benchmarks.harness import print_table

from . import criteria, hard_cases
from .cases import NOT_GAUSSIAN, cells
from .measure import HEADER, measure, statistics


def simulate(function, scale, cell):
    with threadpool_limits(1):
        return [function(cell, index) for index in range(max(round(scale * cell.data_sets), 1))]


def run(function, chosen, options):
    with ProcessPoolExecutor(options.processes) as pool:
        results = pool.map(functools.partial(simulate, function, options.scale), chosen)
        return dict(zip(chosen, tqdm(results, total=len(chosen), disable=None), strict=True))


def print_pooled(title, results, columns):
    if not results:
        return
    pools = defaultdict(list)
    for cell, records in results.items():
        pools[tuple(getattr(cell, column) for column in columns)] += records
    print(f"## {title}\n")
    print_table([*columns, *HEADER], [[*key, *statistics(records)] for key, records in pools.items()])


def falls_short(records):
    """Whether the 95% interval, where it was offered, covers under 90% by more than a standard error."""
    covered = [record.covers_95 for record in records if not record.unreliable]
    return len(covered) > 0 and np.mean(covered) < 0.9 - 0.3 / np.sqrt(len(covered))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the number of data sets")
    parser.add_argument(
        "--only", default="", help="a pattern to match in 'kind/family/noise/size', or 'criteria'"
    )
    parser.add_argument("--cells", action="store_true", help="print every cell, not only pools and failures")
    parser.add_argument("--processes", type=int)
    options = parser.parse_args()
    every = [*cells(), *hard_cases.cells()]
    chosen = [cell for cell in every if re.search(options.only, "/".join(map(str, cell[:4])))]
    if results := run(measure, chosen, options):
        hard = {cell: records for cell, records in results.items() if cell.kind in hard_cases.MAKERS}
        plain = {cell: records for cell, records in results.items() if cell not in hard}
        print_pooled("Hard, real and unseen data", hard, ("kind",))
        modelled = {cell: records for cell, records in plain.items() if cell.noise not in NOT_GAUSSIAN}
        print_pooled("By family, under the noise that we model", modelled, ("kind", "family"))
        print_pooled("By noise and size", plain, ("kind", "noise", "size"))
        listed = {cell: records for cell, records in results.items() if options.cells or falls_short(records)}
        print_pooled(
            "Every cell" if options.cells else "Cells that cover too little",
            listed,
            ("kind", "family", "noise", "size"),
        )
    if re.search(options.only, "criteria"):
        print("## Criteria\n")
        ratios = run(criteria.loss_ratios, criteria.CELLS, options)
        print_table(
            criteria.HEADER, [row for cell, values in ratios.items() for row in criteria.rows(cell, values)]
        )


if __name__ == "__main__":
    main()
