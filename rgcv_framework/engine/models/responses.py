"""The laws of a response, each with its link. y and its weights w are those of `Var y = dispersion * V(mean) / w`."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy import optimize, special

from ...contracts.arrays import Array
from ...contracts.verdict import Finding, Verdict
from .. import girard

#: Counts keep a dispersion of 1 unless their scatter exceeds it at the 1% level.
OVERDISPERSED_Z = 2.33
#: At the upper end a negative binomial is a Poisson for any practical count.
THETA_RANGE = (1e-3, 1e8)
#: In robust standard deviations; each has an efficiency of 95% under Gaussian noise.
HUBER, BIWEIGHT = 1.345, 4.685
LARGEST_EXPONENT = 300.0
#: Up to this variance of a log mean, an inverse gamma law can stand in for its error.
MOST_LOG_ERROR = 1.0


@dataclass(frozen=True)
class Response:
    """Gaussian, with the identity link.

    Attributes:
        fixed: Whether the dispersion is 1. If not, it is read from the residuals.
    """

    name: ClassVar[str] = "gaussian"
    link: ClassVar[str] = "identity"
    #: Whether y can lie at an edge of the mean's range, where the linear predictor is infinite.
    discrete: ClassVar[bool] = False
    #: Beyond this range of the linear predictor, the mean has all but reached that edge.
    reach: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    fixed: bool = False

    def mean(self, eta: Array) -> Array:
        return eta

    def slope(self, eta: Array) -> Array:
        return np.ones(np.shape(eta))

    def start(self, y: Array, w: Array) -> Array:
        """A first linear predictor."""
        return y

    def score(self, y: Array, eta: Array) -> tuple[Array, Array]:
        """The log-likelihood's slope in eta, and its expected curvature, at unit weight and dispersion."""
        return y - eta, np.ones(len(y))

    def deviances(self, y: Array, eta: Array, w: Array) -> Array:
        return np.asarray(w * (y - eta) ** 2)

    def working(self, y: Array, eta: Array, w: Array) -> tuple[Array, Array]:
        """The residuals and weights of Fisher's scoring."""
        score, information = self.score(y, eta)
        weights = np.maximum(w * information, 1e-12) if self.discrete else w * information
        return w * score / weights, weights

    def refitted(self, y: Array, eta: Array, w: Array, edf: float) -> Self:
        """With its own parameters estimated from this fit."""
        return self

    def sharpened(self) -> "Response | None":
        """A law that needs this one's fit to start from."""
        return None

    def augmented(self, y: Array, w: Array, leverages: Array) -> tuple[Array, Array]:
        """y and w with Firth's (1993) half observations, under which every estimate is finite."""
        return y + leverages / (2 * w), w

    def new_values(
        self, eta: Array, errors: Array, dispersion: float, level: float, freedom: float
    ) -> tuple[Array, Array]:
        """The range of a new observation of weight 1, where eta has these squared errors."""
        half = girard.half_width(errors + dispersion, level, freedom)
        return eta - half, eta + half

    def findings(self, dispersion: float) -> list[Finding]:
        return []


@dataclass(frozen=True)
class _Logarithmic(Response):
    link = "log"

    def mean(self, eta: Array) -> Array:
        return np.asarray(np.exp(np.clip(eta, -LARGEST_EXPONENT, LARGEST_EXPONENT)))

    def slope(self, eta: Array) -> Array:
        return self.mean(eta)

    def _mean_range(self, eta: Array, errors: Array, level: float, freedom: float) -> tuple[Array, Array]:
        """A new value's range must hold this one, which a gamma law for a large error of the mean does not."""
        half = girard.half_width(errors, level, freedom)
        return self.mean(eta - half), self.mean(eta + half)


@dataclass(frozen=True)
class Gamma(_Logarithmic):
    name = "gamma"

    def start(self, y: Array, w: Array) -> Array:
        return np.asarray(np.log(y))

    def score(self, y: Array, eta: Array) -> tuple[Array, Array]:
        return y / self.mean(eta) - 1, np.ones(len(y))

    def deviances(self, y: Array, eta: Array, w: Array) -> Array:
        return np.asarray(2 * w * (y / self.mean(eta) - 1 - np.log(y) + eta))

    def new_values(
        self, eta: Array, errors: Array, dispersion: float, level: float, freedom: float
    ) -> tuple[Array, Array]:
        # A gamma over an uncertain, inverse gamma mean is an F.
        shapes = 2 / max(dispersion, 1e-9), 2 / (np.clip(errors, 1e-9, MOST_LOG_ERROR) + dispersion / freedom)
        low, high = (self.mean(eta) * special.fdtri(*shapes, share) for share in _tails(level))
        least, most = self._mean_range(eta, errors, level, freedom)
        return np.fmin(low, least), np.fmax(high, most)


@dataclass(frozen=True)
class Poisson(_Logarithmic):
    name = "poisson"
    reach = (-30.0, np.inf)
    discrete = True
    fixed: bool = True

    def start(self, y: Array, w: Array) -> Array:
        return np.asarray(np.log(y + min(np.average(y, weights=w), 0.5 / np.mean(w))))

    def score(self, y: Array, eta: Array) -> tuple[Array, Array]:
        mean = self.mean(eta)
        return y - mean, mean

    def deviances(self, y: Array, eta: Array, w: Array) -> Array:
        return np.asarray(2 * w * special.kl_div(y, self.mean(eta)))

    def refitted(self, y: Array, eta: Array, w: Array, edf: float) -> Self:
        mean = w * self.mean(eta)
        return replace(self, fixed=_is_whole(y * w) and not _overdispersed(w * y - mean, mean, 1.0, 0.0, edf))

    def _excess(self, mean: Array, dispersion: float) -> Array:
        """The variance beyond a Poisson's, over the squared mean."""
        return np.asarray(max(dispersion - 1, 0.0) / mean)

    def new_values(
        self, eta: Array, errors: Array, dispersion: float, level: float, freedom: float
    ) -> tuple[Array, Array]:
        from scipy.stats import nbinom

        mean = np.clip(self.mean(eta), 1e-12, 1e15)
        sizes = 1 / np.maximum((1 + self._excess(mean, dispersion)) * (1 + errors) - 1, 1e-9 / np.sqrt(mean))
        low, high = (nbinom.ppf(share, sizes, sizes / (sizes + mean)) for share in _tails(level))
        # Beyond the clip, a count's range is in proportion to its mean.
        scale = np.maximum(self.mean(eta) / mean, 1.0)
        least, most = np.rint(self._mean_range(eta, errors, level, freedom))
        return np.fmin(low * scale, least), np.fmax(high * scale, most)

    def findings(self, dispersion: float) -> list[Finding]:
        if self.fixed:
            return []
        text = (
            f"The counts have {dispersion:.2g} times a Poisson's variance; the choice and the bands allow for that. "
            "If the excess grows with the mean, response='negative-binomial' suits them better."
        )
        return [Finding(Verdict.UNCERTAIN if dispersion > 1 else Verdict.RELIABLE, text)]


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    """`V = mean + mean^2 / theta`."""

    name = "negative-binomial"
    theta: float = 1.0

    def score(self, y: Array, eta: Array) -> tuple[Array, Array]:
        mean = self.mean(eta)
        return (y - mean) / (1 + mean / self.theta), mean / (1 + mean / self.theta)

    def deviances(self, y: Array, eta: Array, w: Array) -> Array:
        mean, theta = self.mean(eta), self.theta
        return np.asarray(
            2 * w * (special.rel_entr(y, mean) - (y + theta) * np.log1p((y - mean) / (mean + theta)))
        )

    def refitted(self, y: Array, eta: Array, w: Array, edf: float) -> Self:
        """By likelihood, with Cox and Reid's adjustment for the degrees of freedom that the fit took."""
        mean, (values, places) = self.mean(eta), np.unique(y, return_inverse=True)
        counts = np.bincount(places, w)[values > 0]

        def loss(log_theta: float) -> float:
            theta, logs = math.exp(log_theta), np.log1p(mean / math.exp(log_theta))
            own = counts @ (special.betaln(values[values > 0], theta) + values[values > 0] * log_theta)
            return float(own + w @ ((y + theta) * logs) - edf / 2 * logs.mean())

        found = optimize.minimize_scalar(loss, bounds=np.log(THETA_RANGE), options={"xatol": 1e-3})
        return replace(self, theta=math.exp(found.x))

    def _excess(self, mean: Array, dispersion: float) -> Array:
        return np.array(1 / self.theta)


@dataclass(frozen=True)
class Binomial(Response):
    """y is a share of w trials."""

    name = "binomial"
    link = "logit"
    reach = (-30.0, 30.0)
    discrete = True
    fixed: bool = True

    def mean(self, eta: Array) -> Array:
        return np.asarray(special.expit(eta))

    def slope(self, eta: Array) -> Array:
        odds = np.exp(-np.abs(eta))
        return np.asarray(odds / (1 + odds) ** 2)

    def start(self, y: Array, w: Array) -> Array:
        return np.asarray(special.logit((w * y + np.mean(w) * np.average(y, weights=w)) / (w + np.mean(w))))

    def score(self, y: Array, eta: Array) -> tuple[Array, Array]:
        return y - self.mean(eta), self.slope(eta)

    def deviances(self, y: Array, eta: Array, w: Array) -> Array:
        own = special.xlogy(y, y) + special.xlogy(1 - y, 1 - y)
        return np.asarray(2 * w * (own + np.logaddexp(0, eta) - y * eta))

    def refitted(self, y: Array, eta: Array, w: Array, edf: float) -> Self:
        if np.all(w == 1) and _is_whole(y):
            return self
        mean = self.mean(eta)
        scatter = _overdispersed(w * (y - mean), w * self.slope(eta), 1 - 2 * mean, 1 / np.maximum(w, 1), edf)
        return replace(
            self, fixed=_is_whole(y * w, 0.01 * w) and _is_whole(w) and np.max(w) > 1 and not scatter
        )

    def augmented(self, y: Array, w: Array, leverages: Array) -> tuple[Array, Array]:
        return (w * y + leverages / 2) / (w + leverages), w + leverages

    def new_values(
        self, eta: Array, errors: Array, dispersion: float, level: float, freedom: float
    ) -> tuple[Array, Array]:
        mean, tail = self.mean(eta / np.sqrt(1 + np.pi * errors / 8)), (1 - level) / 2
        return (mean > 1 - tail).astype(float), (mean >= tail).astype(float)

    def findings(self, dispersion: float) -> list[Finding]:
        text = f"The shares have {dispersion:.2g} times a binomial's variance; the choice and the bands allow for that."
        return [] if self.fixed else [Finding(Verdict.RELIABLE, text)]


@dataclass(frozen=True)
class Robust(Response):
    """Huber's loss and then Tukey's biweight, through pseudo-data (Cox 1983).

    Attributes:
        scale: The residuals' robust standard deviation.
        gain: The mean slope of the influence function.
        sizes: The residuals' absolute values at even steps of their rank.
        trusted: The rows that count in full, however far out they lie.
    """

    name = "robust"
    redescends: bool = False
    scale: float = 0.0
    gain: float = 1.0
    sizes: tuple[float, ...] = (0.0,)
    trusted: tuple[int, ...] = ()

    def working(self, y: Array, eta: Array, w: Array) -> tuple[Array, Array]:
        if not self.scale:
            return y - eta, w
        scores = (y - eta) * np.sqrt(w) / self.scale
        if self.redescends:
            pulls = scores * np.maximum(1 - (scores / BIWEIGHT) ** 2, 0) ** 2
        else:
            pulls = np.clip(scores, -HUBER, HUBER)
        pulls[[*self.trusted]] = self.gain * scores[[*self.trusted]]
        return pulls * self.scale / (self.gain * np.sqrt(w)), w

    def deviances(self, y: Array, eta: Array, w: Array) -> Array:
        reach = (BIWEIGHT * self.scale) ** 2 or 1.0
        return np.asarray(reach / 3 * (1 - np.maximum(1 - w * (y - eta) ** 2 / reach, 0) ** 3))

    def refitted(self, y: Array, eta: Array, w: Array, edf: float) -> Self:
        sizes = np.abs(y - eta) * np.sqrt(w / max(1 - edf / len(y), 0.1))
        ranked = np.quantile(sizes, np.linspace(0, 1, 201))
        scale = max(float(ranked[100] / special.ndtri(0.75)), 1e-12 * float(np.ptp(y * np.sqrt(w))), 1e-100)
        squares = np.minimum(sizes / (BIWEIGHT * scale), 1) ** 2
        slopes = (1 - squares) * (1 - 5 * squares) if self.redescends else sizes < HUBER * scale
        # Below a half, the steps would overshoot by more than they mend.
        return replace(
            self, scale=scale, gain=max(float(np.mean(slopes)), 0.55), sizes=tuple(ranked.tolist())
        )

    def findings(self, dispersion: float) -> list[Finding]:
        share = float(np.mean(np.array(self.sizes[:-1]) > BIWEIGHT * self.scale)) if self.scale else 0.0
        text = f"About {share:.0%} of the rows lie so far out that they have no weight. A real spike is among them too."
        return [Finding(Verdict.RELIABLE, text)] * (share >= 0.01)

    def sharpened(self) -> "Robust | None":
        return None if self.redescends else replace(self, redescends=True)

    def new_values(
        self, eta: Array, errors: Array, dispersion: float, level: float, freedom: float
    ) -> tuple[Array, Array]:
        own = np.interp(level, np.linspace(0, 1, len(self.sizes)), self.sizes)
        half = np.hypot(own, girard.half_width(errors, level, freedom))
        return eta - half, eta + half


RESPONSES = {kind.name: kind for kind in (Response, Poisson, Binomial, Gamma, NegativeBinomial, Robust)}


def _tails(level: float) -> tuple[float, float]:
    return (1 - level) / 2, (1 + level) / 2


def _is_whole(values: Array, tolerance: Array | float = 1e-6) -> bool:
    return bool(np.all(np.abs(values - np.rint(values)) <= tolerance))


def _overdispersed(
    residuals: Array, variances: Array, skew: Array | float, inverse_trials: Array | float, edf: float
) -> bool:
    """Pearson's statistic, less the part that its skew owes to the residuals themselves (Farrington 1996)."""
    variances = np.maximum(variances, 1e-12)
    statistic = np.sum((residuals**2 - skew * residuals) / variances)
    spread = math.sqrt(2 * np.sum(np.broadcast_to(1 - inverse_trials, residuals.shape)))
    return bool(spread and statistic - (len(residuals) - edf) > OVERDISPERSED_Z * spread)
