"""Five-fold held-out squared error of the defaults on real tables, over that of mgcv with REML.

python -m benchmarks.quality.tables [curve] [additive] [surface] [--criterion NAME]
"""

import argparse

import numpy as np
import pandas as pd

import rgcv_framework as rgcv
from benchmarks.harness import SHARED, print_table

FOLDER = SHARED / "data" / "regression"
KINDS = ("curve", "additive", "surface")


def fitted(kind, table, **options):
    """The result, and the function that takes a table to its predictors and its response."""
    response = "z" if kind == "surface" else "y"

    def split(rows):
        return rows.x if kind == "curve" else rows.drop(columns=[response, "fold"]), rows[response]

    task = rgcv.additive if kind == "additive" else rgcv.smooth
    return task(*split(table), workers=1, **options), split


def held_out_error(kind, table, **options):
    """That error, and the fits' mean degrees of freedom."""
    total, edf = 0.0, []
    for fold, held in table.groupby("fold"):
        result, split = fitted(kind, table[table.fold != fold], replicates=0, **options)
        x, y = split(held)
        total += np.sum((np.asarray(result.predict(x)) - y.to_numpy()) ** 2)
        edf.append(result.edf)
    return total / len(table), float(np.mean(edf))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=KINDS)
    parser.add_argument("--criterion", default="auto")
    arguments = parser.parse_args()
    reference = pd.read_csv(FOLDER / "reference.csv", index_col="table").mgcv
    for kind in arguments.kinds:
        rows = []
        for name, error in reference.filter(regex=f"^{kind}_").items():
            table = pd.read_csv(FOLDER / f"{name}.csv")
            own, edf = held_out_error(kind, table, criterion=arguments.criterion)
            rows.append([name, len(table), round(edf), own / error])
        print_table(["table", "rows", "edf", "error / mgcv's"], rows)
        ratios = np.array([row[-1] for row in rows])
        print(f"geometric mean {np.exp(np.log(ratios).mean()):.3f}, worst {ratios.max():.2f}\n")


if __name__ == "__main__":
    main()
