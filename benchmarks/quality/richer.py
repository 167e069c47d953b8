"""Held-out error of additive models with responses, interactions and random effects, over mgcv's with REML.

python -m benchmarks.quality.richer
"""

import time

import numpy as np
import pandas as pd

import rgcv_framework as rgcv
from benchmarks.harness import SHARED, print_table

FOLDER = SHARED / "data" / "regression"
MODELS = {
    "airquality": ("y ~ s(Solar.R) + te(Wind, Temp)", "gamma"),
    "trees": ("y ~ s(Girth) + s(Height)", "gamma"),
    "quakes": ("y ~ s(long, lat) + s(mag)", "gaussian"),
    "CO": ("y ~ s(lon, lat) + s(elev)", "gaussian"),
    "wesdr": ("y ~ s(dur) + s(gly) + s(bmi)", "binomial"),
    "Pima": ("y ~ s(glu) + s(bmi) + s(ped) + s(age)", "binomial"),
    "mack": ("y ~ s(b.depth) + s(c.dist) + s(temp.surf) + offset(log(net.area))", "negative-binomial"),
    "Chick": ("y ~ Diet + s(Time, by=Diet) + re(Chick) + re(Chick, Time)", "gaussian"),
}


def held_out(name):
    """The mean squared error over the table's five folds."""
    table, (formula, response) = pd.read_csv(FOLDER / f"additive_{name}.csv"), MODELS[name]
    errors = []
    for _, rows in table.groupby("fold"):
        model = rgcv.additive(
            table.drop(rows.index), formula=formula, response=response, replicates=0, workers=1
        )
        errors.extend(model.predict(rows) - rows.y)
    return float(np.mean(np.square(errors)))


def main():
    reference, rows = pd.read_csv(FOLDER / "reference.csv", index_col="table").mgcv_richer, []
    for name, (formula, response) in MODELS.items():
        start, ratio = time.process_time(), held_out(name) / reference[f"additive_{name}"]
        rows.append([name, f"`{formula}`", response, f"{ratio:.3f}", (time.process_time() - start) / 5])
    print_table(["table", "formula", "response", "error over mgcv's", "seconds a fit"], rows)
    print(f"Geometric mean: {np.exp(np.mean([np.log(float(row[3])) for row in rows])):.3f}")


if __name__ == "__main__":
    main()
