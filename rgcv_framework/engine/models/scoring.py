"""Fisher's scoring: a model of any response, or with correlated errors, as a weighted problem under white noise.

Near the fit, that problem's loss is the deviance. So the search and the replicates serve it as they serve any other.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import optimize

from ...contracts.arrays import Array, H
from ...contracts.noise import Noise, WorkingNoise
from ...contracts.terms import Correlation, Whitening
from ..evaluators import pick_evaluator
from ..problem import Problem
from ..ridge import Reduction
from ..search import Search
from ..study import Study, run
from ..terms import residual_variance
from .responses import Binomial, Response

MOST_STEPS, MOST_SEARCHES = 60, 3
#: In deviance: the last step before h is chosen, and the last step at the chosen h.
NEAR, SETTLED = 0.3, 1e-5
#: On the scale of a link: the longest step of any row, and one that no finite estimate takes at the end.
LONGEST_STEP, RUNAWAY = 3.0, 0.5
#: Less correlation than the first changes the noise's power too little to matter.
SLIGHT_CORRELATION, MOST_CORRELATION = 0.1, 0.99
#: A variance this many times the floor under a rough term holds signal, beyond that floor's own error.
LEVEL_EXCESS = 1.5


class Observed(NamedTuple):
    """`y`, `weights` and `offset` are those of the observed `rows`."""

    rows: Array | slice
    y: Array
    weights: Array
    offset: Array | float
    response: Response


@dataclass(frozen=True, eq=False)
class Working:
    """The problem that stands for the model near the linear predictor `eta`, which has the observed rows' offsets.

    Attributes:
        errors: How they are correlated, if they are; `correlation` is its parameter, and `whitening` what follows.
        separated: Whether the likelihood has no finite maximum, so that the data are augmented.
        converged: Whether the scoring that led here did.
        floor: The noise to fall back on.
    """

    problem: Problem
    data: Observed
    eta: Array
    errors: Correlation | None = None
    correlation: float = 0.0
    whitening: Whitening | None = None
    separated: bool = False
    converged: bool = True
    floor: Noise | None = None

    @property
    def response(self) -> Response:
        return self.data.response

    @property
    def is_linear(self) -> bool:
        return type(self.response) is Response

    @property
    def is_reduced(self) -> bool:
        return bool(self.problem.capabilities.reduced) and self.problem.design.noise.is_white

    def tells_apart(self, step: Array) -> bool:
        """Whether the fit that this step leads to tells every success from every failure."""
        return isinstance(self.response, Binomial) and bool(np.all(self.data.y == (self.eta + step > 0)))

    def restarted(self) -> Self:
        return self.at(self.response.start(self.data.y, self.data.weights))

    def separates(self) -> bool:
        """Whether the steps will not shrink even at the largest h, so that no penalty could hold them."""
        working, h = self, self.problem.h(np.log(self.problem.default_bounds.reshape(-1, 2)[:, 1]))
        for _ in range(MOST_STEPS):
            step, change = working.step(h, 1.0)
            if change < SETTLED or np.abs(step).max() < RUNAWAY / 10:
                break
            working = working.moved(step, h, 0.0, refit=False)
        return bool(np.abs(step).max() > RUNAWAY)

    def predictor(self, h: H) -> Array:
        """The fit to the working response, at all rows and without their offsets."""
        fit = self.problem.apply(self.problem.y, h)
        return self.whitening.undo(fit) if self.whitening else fit

    def at(self, eta: Array, leverages: Array | None = None) -> Self:
        """Linearised at eta, under the response and the correlation that it now has."""
        problem, (rows, y, prior, offset, response) = self.problem, self.data
        if leverages is not None:
            y, prior = response.augmented(y, prior, leverages)
        residuals, own = response.working(y, eta, prior)
        z, weights, design = np.zeros(problem.y.shape), np.zeros(problem.y.shape), problem.design
        z[rows], weights[rows] = eta - offset + residuals, own
        if not design.noise.known:
            sigma = design.noise.sigma if response.link == "identity" else 1.0
            noise = WorkingNoise(shape=z.shape, sigma=sigma, fixed=response.fixed, floor=self.floor)
            design = replace(design, noise=noise)
        smoother, whitening = problem.smoother, None
        if response.discrete:
            design = replace(design, weights=weights)
        if self.errors:
            whitening = self.errors.whitening(design, self.correlation)
            z = whitening.matrix @ z
            if isinstance(design.noise, WorkingNoise):
                design = replace(design, noise=replace(design.noise, doubt=whitening.doubt))
        if response.discrete or whitening or self.whitening:
            reweighted = problem.capabilities.reweighted
            smoother = reweighted(design, whitening) if reweighted else problem.bound_to(design)
        z.flags.writeable = False
        problem = replace(problem, y=z, design=design, smoother=smoother)
        return replace(self, problem=problem, eta=eta, whitening=whitening)

    def _leverages(self, h: H, edf: float) -> Array | None:
        if not self.separated:
            return None
        diagonal = self.problem.capabilities.diagonal
        return diagonal(h)[self.data.rows] if diagonal else np.full(len(self.eta), edf / len(self.eta))

    def step(self, h: H, level: float) -> tuple[Array, float]:
        """From eta to the fit at h; and the size of that in deviance, at this dispersion."""
        step = np.clip(self.predictor(h)[self.data.rows] + self.data.offset, *self.response.reach) - self.eta
        weights = self.problem.design.weights
        return step, float(np.sum(step**2 * (1.0 if weights is None else weights[self.data.rows])) / level)

    def moved(self, step: Array, h: H, edf: float, *, refit: bool) -> Self:
        data = self.data
        if self.response.link != "identity":
            # No step is too long that takes a row towards the edge at which its own y lies.
            inwards = ~np.where(step < 0, data.y == 0, (data.y == 1) & isinstance(self.response, Binomial))
            step = np.where(inwards, np.clip(step, -LONGEST_STEP, LONGEST_STEP), step)
        eta = self.eta + step
        if refit:
            data = data._replace(response=self.response.refitted(data.y, eta, data.weights, edf))
        return replace(self, data=data).at(eta, self._leverages(h, edf))

    def settled(self, h: H, edf: float, level: float) -> Self:
        """Linearised at the penalised maximum of the likelihood for this h."""
        working, last = self, np.inf
        for _ in range(0 if self.is_linear else MOST_STEPS):
            step, change = working.step(h, level)
            if change < SETTLED:
                break
            working, last = working.moved(step if change < last else step / 2, h, edf, refit=False), change
        return working


class Guess(NamedTuple):
    """An h that is good enough to linearise at, with its degrees of freedom and its dispersion."""

    h: H
    edf: float
    level: float


def likeliest(working: Working, last: Guess | None) -> Guess:
    """Without a likelihood each choice is a whole search, so the last one stands."""
    problem = replace(working.problem, focus=None) if working.problem.focus is not None else working.problem
    if working.is_reduced:
        h, terms = Reduction(problem).likeliest(last and last.h)
    elif last:
        return last
    else:
        evaluator = pick_evaluator(replace(problem, replicates=0))
        terms = evaluator.terms(h := Search(evaluator).first_choice)
    return Guess(h, float(terms.edf), max(residual_variance(terms), 1e-300))


def _scored(working: Working, guess: Guess | None) -> tuple[Working, Guess]:
    """Steps of the scoring, each at its own likeliest h (Breslow and Clayton 1993), until they are small."""
    guess, last = likeliest(working, guess), np.inf
    if working.is_linear:
        return working, guess
    suspect = working.response.discrete and not working.separated
    for count in range(1, MOST_STEPS + 1):
        step, change = working.step(guess.h, guess.level)
        ends, before = change < NEAR or count == MOST_STEPS, working.response
        runs = suspect and np.abs(step).max() > RUNAWAY
        if runs and (working.tells_apart(step) or (ends and working.restarted().separates())):
            return _scored(replace(working, separated=True).restarted(), None)
        working = working.moved(step if change < 2 * last else step / 2, guess.h, guess.edf, refit=True)
        guess, last = likeliest(working, guess), change
        if change < NEAR and before.fixed == working.response.fixed:
            break
    return replace(working, converged=last < guess.edf), guess


def _correlated(working: Working, guess: Guess) -> Working:
    """With the correlation of greatest restricted likelihood."""
    start = guess.h

    @functools.lru_cache(2)
    def under(angle: float) -> Working:
        other = replace(working, correlation=float(np.tanh(angle)))
        return other.at(working.eta, working._leverages(guess.h, guess.edf))

    def deviance(angle: float) -> float:
        nonlocal start
        other = under(angle)
        assert other.whitening
        design = other.problem.design
        if isinstance(design.noise, WorkingNoise):
            # The residuals' power is what tells the correlation.
            design = replace(design, noise=replace(design.noise, fixed=False))
        start, terms = Reduction(replace(other.problem, design=design, focus=None)).likeliest(start)
        return float((terms.n - terms.null_dimension) * np.log(terms.reml + 1e-300) + other.whitening.log_det)

    reach = float(np.arctanh(MOST_CORRELATION))
    return under(optimize.minimize_scalar(deviance, bounds=(-reach, reach), options={"xatol": 0.01}).x)


#: Returns the model with the `errors` or the `floor` that it finds in the residuals of a fit at h.
Detector = Callable[[Working, H], Working]


def prepared(working: Working, detect: Detector) -> tuple[Working, Guess]:
    """Near its final fit, with the basis that this calls for.

    Correlation is looked for while the basis is still small, for a large one would take it in as signal.
    """
    given, (working, guess) = working.errors, _scored(working, None)
    if not working.is_reduced:
        working, guess = _scored(working, None)
    elif not given:
        working = detect(working, guess.h)
        working = working.at(working.eta) if working.floor else working
    working, guess = _grown(working, guess)
    if working.errors and not given and working.correlation < SLIGHT_CORRELATION:
        # It was signal that the first basis had missed.
        working, guess = _grown(*_scored(replace(working, errors=None).at(working.eta), guess))
    if sharper := working.response.sharpened():
        working = replace(working, data=working.data._replace(response=sharper))
        working, guess = _scored(working.moved(0 * working.eta, guess.h, guess.edf, refit=True), guess)
    return working, guess


def _grown(working: Working, guess: Guess) -> tuple[Working, Guess]:
    while working.is_reduced:
        if working.errors:
            working, guess = _scored(_correlated(working, guess), guess)
        grow = working.problem.capabilities.grow
        if not (grow and (larger := grow(working.problem.y, guess.h))):
            break
        working, guess = _scored(replace(working, problem=replace(working.problem, smoother=larger)), guess)
    return working, guess


def studied(working: Working, detect: Detector) -> tuple[Working, Study]:
    """The search, and again for as long as its fit lies far from where the model was linearised."""
    if working.problem.constant or (working.is_linear and not working.is_reduced):
        study = run(working.problem)
        return replace(working, problem=study.problem), study
    working, guess = prepared(working, detect)
    for searches in range(1, MOST_SEARCHES + 1):
        study = run(working.problem)
        working, outcome = replace(working, problem=study.problem), study.outcome
        if working.is_linear or study.noise_free or searches == MOST_SEARCHES:
            break
        point = outcome.pilot if study.problem.given_edf is None else outcome.choice
        guess = Guess(study.problem.h(point), float(outcome.terms(point).edf), outcome.variance)
        step, change = working.step(guess.h, guess.level)
        if change < guess.edf and (study.problem.given_edf is None or searches > 1):
            break
        working = working.moved(step, guess.h, guess.edf, refit=True).settled(*guess)
    floor = working.problem.design.noise.fallback()
    if floor and LEVEL_EXCESS * floor.sigma**2 < study.outcome.variance:
        return studied(replace(working, problem=working.problem.under(floor)), lambda same, _: same)
    # The sizes of discrete residuals follow their mean, however right the model is.
    return working, replace(study, unevenness=()) if working.response.discrete else study
