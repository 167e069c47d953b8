"""Calibration of additive models, for each response and each kind of term.

    python -m benchmarks.quality.models [DATA_SETS] [SETTING ...]

Each model's last term is absent from y. The best h minimises the expected deviance of the penalised likelihood's
maximum, which a search of its own finds by dense algebra.
"""

import sys

import numpy as np
import pandas as pd
from scipy import optimize, signal, special

import rgcv_framework as rgcv
from benchmarks.harness import print_table
from rgcv_framework.engine.models.responses import Response

ROWS, GROUPS = 500, 25
CURVES = "s(a) + s(b) + s(c)"


def curves(d, rng):
    return np.sin(2 * np.pi * d.a) + 1.5 * np.exp(-30 * (d.b - 0.4) ** 2) - 0.5


def surface(d, rng):
    return 1.5 * np.sin(5 * d.a) * np.cos(4 * d.b)


def shifts(d, rng):
    return np.sin(2 * np.pi * d.a) + rng.normal(0, 0.5, GROUPS)[d.id]


#: The formula's right side, the response, and the true linear predictor.
SETTINGS = {
    **{
        name: (CURVES, name, curves)
        for name in ("gaussian", "poisson", "binomial", "gamma", "negative-binomial", "robust")
    },
    "periodic": (
        "s(a, period=1) + s(c, period=1)",
        "gaussian",
        lambda d, rng: np.exp(np.sin(2 * np.pi * d.a)),
    ),
    "by level": ("s(a, by=g)", "gaussian", lambda d, rng: np.sin(2 * np.pi * d.a) * (d.g == "p")),
    "by number": ("s(a, by=z) + s(c, by=w)", "gaussian", lambda d, rng: np.sin(2 * np.pi * d.a) * d.z),
    "thin-plate": ("s(a, b) + s(c, z)", "gaussian", surface),
    "tensor": ("te(a, b) + te(c, z)", "gaussian", surface),
    "random intercept": ("s(a) + re(id) + re(batch)", "gaussian", shifts),
    "random slope": (
        "s(a) + re(id) + re(id, z) + re(id, w)",
        "gaussian",
        lambda d, rng: shifts(d, rng) + rng.normal(0, 0.5, GROUPS)[d.id] * d.z,
    ),
    "random, binomial": ("s(a) + re(id) + re(batch)", "binomial", lambda d, rng: 1.5 * shifts(d, rng)),
    "capped": ("s(a, max_edf=8) + s(c, max_edf=4)", "gaussian", lambda d, rng: np.sin(2 * np.pi * d.a)),
    "autoregressive": (
        "ar(t) + s(t) + s(a) + s(c)",
        "gaussian",
        lambda d, rng: np.sin(2 * np.pi * d.a) + 2 * np.sin(d.t / 80),
    ),
}


def simulate(name, seed):
    """The table with its y, and the true linear predictor."""
    rng, (formula, response, truth) = np.random.default_rng([seed, 17]), SETTINGS[name]
    table = pd.DataFrame(rng.uniform(size=(ROWS, 3)), columns=list("abc")).assign(t=np.arange(ROWS))
    table["z"], table["w"] = rng.standard_normal((2, ROWS))
    table["id"], table["batch"] = rng.integers(GROUPS, size=(2, ROWS))
    table["g"] = rng.choice(["p", "q"], ROWS)
    eta = np.asarray(truth(table, rng)) * (1.5 if name == "binomial" else 1.0)
    noise = rng.normal(0, 0.7, ROWS + 50)
    draws = {
        "gaussian": lambda: (
            eta + (signal.lfilter([0.8], [1, -0.6], noise) if "ar(" in formula else noise)[50:]
        ),
        "poisson": lambda: rng.poisson(np.exp(eta)),
        "binomial": lambda: rng.uniform(size=ROWS) < special.expit(eta),
        "gamma": lambda: rng.gamma(2, np.exp(eta) / 2),
        "negative-binomial": lambda: rng.negative_binomial(2, 2 / (2 + np.exp(eta))),
        "robust": lambda: eta + 0.5 * rng.standard_t(2, ROWS),
    }
    return table.assign(y=draws[response]()), eta


def best_log_h(model, truth):
    """The minimiser of the true loss, from several starts; that loss; and the loss at the model's own h."""
    working, bounds = model.study.working, model.study.problem.log_bounds
    system, law, ones = working.problem.smoother.system, working.response, np.ones(ROWS)
    pairs = zip(system.bases, system.modes, strict=True)
    basis = np.column_stack([system.columns.one, *(each.placed.matrix @ modes for each, modes in pairs)])
    penalties = np.vstack([np.zeros(len(bounds)), system.penalties])
    y, mean = working.data.y, law.mean(truth)
    if working.whitening:
        y, mean = working.whitening.matrix @ y, working.whitening.matrix @ mean
    judged_by = law if law.link != "identity" else Response()
    coefficients = np.linalg.lstsq(basis, working.eta)[0]

    def score(law, y, eta):
        return np.prod(law.working(y, eta, ones), axis=0)

    def loss(log_h):
        own, diagonal = coefficients.copy(), penalties @ np.exp(log_h) + 1e-10
        for _ in range(50):
            eta = basis @ own
            curvature = (score(law, y, eta - 1e-5) - score(law, y, eta + 1e-5)) / 2e-5
            matrix = basis.T * (ones if law.name == "robust" else curvature) @ basis + np.diag(diagonal)
            step = np.linalg.solve(matrix, basis.T @ score(law, y, eta) - diagonal * own)
            own += step / max(np.abs(basis @ step).max() / 3 if law.link != "identity" else 1, 1)
            if law.name == "gaussian" or step @ matrix @ step < 1e-9:
                break
        eta, matrix = basis @ own, basis.T * curvature @ basis + np.diag(diagonal)
        slopes = 2 * np.linalg.solve(matrix, basis.T @ score(judged_by, mean, eta)) * own @ penalties
        return judged_by.deviances(mean, eta, ones).sum(), slopes * np.exp(log_h)

    low, high = bounds.T
    starts = (np.maximum(start, low) for start in (np.minimum(model.log_h, high - 6), high - 11))
    found = (
        optimize.minimize(loss, start, jac=True, bounds=bounds, options={"gtol": 1e-3}) for start in starts
    )
    best = min(found, key=lambda result: result.fun).x
    for axis in range(len(best)):
        best = min(np.where(np.arange(len(best)) == axis, high, best), best, key=lambda point: loss(point)[0])
    return best, loss(best)[0], loss(model.log_h)[0]


def measure(name, seed):
    (table, truth), (formula, response, _) = simulate(name, seed), SETTINGS[name]
    model = rgcv.additive(table, formula=f"y ~ {formula}", response=response, workers=1)
    best, least, loss = best_log_h(model, truth)
    (low, high), band, null = model.interval(), model.band(), list(model.terms.values())[-1]
    mean = model.model.response.mean(truth)
    return {
        "covered": ((low <= np.exp(best)) & (np.exp(best) <= high))[: -np.size(null.h)],
        "null's h": ((low <= np.exp(best)) & (np.exp(best) <= high))[-np.size(null.h) :].mean(),
        "joint": model.contains(np.exp(best)),
        "band": np.mean((band.low <= mean) & (mean <= band.high)),
        "null present": null.status != "absent",
        "null p < 0.05": null.p_value < 0.05,
        "reliable": model.verdict == "reliable",
        "broken promise": model.verdict == "reliable" and loss > 1.5 * least,
        "unreliable": model.verdict == "unreliable",
    }


def rows(count, names):
    for name in names:
        found = [measure(name, seed) for seed in range(count)]
        means = {key: np.mean([row[key] for row in found], axis=0) for key in found[0]}
        yield [name, ", ".join(f"{share:.2f}" for share in means.pop("covered")), *means.values()]


def main(count=40, *names):
    print(f"{count} data sets of {ROWS} rows for each setting, at a nominal 95%.\n")
    header = ["setting", "each h covered", "null's h", "joint", "band", "null present", "null p < 0.05"]
    print_table([*header, "reliable", "broken promise", "unreliable"], rows(int(count), names or SETTINGS))


if __name__ == "__main__":
    main(*sys.argv[1:])
