"""One selection problem, and the only place where a smoother's products are taken."""

import contextlib
import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .. import registry
from ..contracts.arrays import Array, H
from ..contracts.capabilities import Capabilities
from ..contracts.criterion import Criterion
from ..contracts.design import Design
from ..contracts.errors import InputError
from ..contracts.family import Family, Smoother, Traits
from ..contracts.noise import Noise
from .behaviour import Behaviour, Trial, tried_part, tried_points
from .gaps import GapFiller
from .memo import Memo
from .mosaic import Mosaic
from .scale import Scale
from .streams import Stream, Streams
from .workers import Workers

#: These remain true of a smoother when the engine fills its gaps for it.
GAP_PROOF = ("apply_block", "path", "predict", "solve", "reach", "steps", "findings")
#: Relative to the noise, a finite difference that is long enough to count the jumps of a large image's fit.
COARSE_PERTURBATION = 0.1


def default_criterion(noise: Noise) -> Criterion:
    return registry.criterion("cl" if noise.known else "gcv")


@dataclass(frozen=True, kw_only=True, eq=False)
class Problem:
    """Checked data and options.

    Attributes:
        y: Finite and read-only; missing samples hold the mean of the others.
        focus: The loss weights u, at most 1 and zero where y is missing; None if all are 1.
        scale: How the amount of smoothing becomes the smoother's h. Every bound, `given_h` and log h here are amounts.
        given_bounds: The user's bounds, `(2,)` or `(k, 2)`; None for the family's.
        given_h, given_edf: What the user wants the fit to have, in place of the criterion's choice.
        automatic: Whether the criterion was left to the engine.
        holds_cycle: Whether the steady fit left a cycle in its residuals, which vouches for GCV's rougher one.
        constant: Whether all observed values are equal.
        inflation: The factor by which loud patches of residuals raise the noise's variance under GCV.
        tile_margin: If y is a large image, h may be chosen on a sample of tiles with this margin; 0 forbids that.
        mosaic: If y is such a sample already, of an image that is not in memory, how it was cut.
        unweighted: The design as it was given, if `design` has estimated precisions among its weights.
        found: The smoother's behaviour, once it has been `examined`.
        memo: The products that a linear one has given since.
    """

    y: Array
    design: Design
    family: Family
    smoother: Smoother
    criterion: Criterion
    automatic: bool
    holds_cycle: bool = False
    focus: Array | None
    given_bounds: Array | None
    replicates: int
    tolerance: float
    streams: Streams
    workers: Workers
    constant: bool
    given_h: Array | None = None
    given_edf: Array | None = None
    inflation: float = 1.0
    tile_margin: int = 0
    mosaic: Mosaic | None = None
    unweighted: Design | None = None
    scale: Scale = field(default_factory=Scale)
    found: Behaviour | None = None
    memo: Memo | None = None

    @property
    def given_design(self) -> Design:
        return self.unweighted or self.design

    @property
    def plain(self) -> "Problem":
        """With the user's own loss and noise, and this smoother."""
        return self if self.unweighted is None else replace(self, design=self.unweighted, unweighted=None)

    def bound_to(self, design: Design) -> Smoother:
        """The family's smoother for another design, with as many parameters as this one."""
        smoother = self.family.bind(design)
        per_axis = Capabilities.of(smoother).per_axis
        return per_axis() if per_axis and self.is_vector else smoother

    def under(self, noise: Noise) -> "Problem":
        """The same problem under another reading of the noise."""
        design = replace(self.given_design, noise=noise)
        criterion = default_criterion(noise) if self.automatic else self.criterion
        return replace(
            self, design=design, smoother=self.bound_to(design), criterion=criterion, unweighted=None
        )

    @functools.cached_property
    def traits(self) -> Traits:
        traits, own = Traits.of(self.smoother), self.smoother.bounds
        if not (isinstance(own, range) and min(own[0], own[-1]) <= 1):
            return traits
        # No count goes below this one, so a choice there is an answer.
        if self.scale.falling:
            return replace(traits, limit=traits.limit or "the smoothest there is")
        return replace(traits, floors=traits.floors or ["the roughest there is"])

    @functools.cached_property
    def needs(self) -> frozenset[str]:
        needs = frozenset(getattr(self.criterion, "needs", ()))
        return needs | {"likelihood"} if self.may_collapse and self._has_likelihood() else needs

    @property
    def may_collapse(self) -> bool:
        """Whether GCV reads the noise level, so that the steady choice is wanted. Inverse problems keep to GCV."""
        return not (self.design.noise.known or self.capabilities.solve or self.holds_cycle)

    @property
    def steady(self) -> bool:
        """Whether the steady choice is the one that is made."""
        return self.automatic and self.may_collapse

    def _has_likelihood(self) -> bool:
        offered = self.capabilities
        if self.focus is not None or not self.design.noise.is_white:
            return False
        if not offered.spectral:
            return bool(offered.reduced or offered.log_det)
        # Only a penalty that is proportional to h is the prior which REML takes it for.
        h = self.h(self.log_bounds.mean(axis=1))
        gains = offered.spectral.gains(h)
        return bool(np.allclose(offered.spectral.gains(2 * h) * (2 - gains), gains, rtol=1e-6, atol=0))

    @property
    def imposed(self) -> bool:
        """Whether the user has fixed the amount of smoothing."""
        return self.given_h is not None or self.given_edf is not None

    @property
    def one_probe(self) -> bool:
        """Whether the criterion takes its trace from a single probe."""
        return bool(self.needs & {"probe", "augmented probe"})

    @functools.cached_property
    def default_bounds(self) -> Array:
        return self.scale.bounds(self.smoother.bounds)

    @functools.cached_property
    def bounds(self) -> Array:
        """One `(low, high)` row for each parameter."""
        if self.given_bounds is None:
            return self.default_bounds.reshape(-1, 2)
        if self.given_bounds.ndim == 1:
            return np.broadcast_to(self.given_bounds, self.default_bounds.shape).reshape(-1, 2)
        return self.given_bounds

    @functools.cached_property
    def log_bounds(self) -> Array:
        return np.asarray(np.log(self.bounds))

    @property
    def is_vector(self) -> bool:
        """Whether the smoother takes h as an array, be it of length 1."""
        return self.default_bounds.ndim == 2

    def h(self, log_h: Array | float) -> H:
        """log h in the form that the smoother takes."""
        return self.hs(np.atleast_2d(log_h))[0]

    def hs(self, points: Array) -> list[H]:
        """The same for each row. An end of the range is its bound exactly, and so is a given h."""
        h = np.exp(points)
        if self.given_h is not None:
            h = np.where(points == np.log(self.given_h), self.given_h, h)
        for end in (0, 1):
            h = np.where(points == self.log_bounds[:, end], self.bounds[:, end], h)
        h = self.scale.h(h)
        return list(h) if self.is_vector else list(h[:, 0].tolist())

    def part(self, cut: Callable[[Array], Array]) -> "Problem":
        """The same problem on the samples that `cut` takes from a grid, without a focus."""
        y, whole = cut(self.y), self.design
        weights, mask = (None if values is None else cut(values) for values in (whole.weights, whole.mask))
        design = replace(whole, shape=y.shape, weights=weights, mask=mask, noise=whole.noise.transfer(y))
        return replace(self, y=y, design=design, smoother=self.bound_to(design), focus=None)

    def on_mosaic(self, mosaic: Mosaic) -> "Problem":
        """For a y that is this mosaic: only the cores of its tiles count."""
        focus = mosaic.focus(self.design.shape) * (1.0 if self.design.mask is None else self.design.mask)
        return replace(self, focus=focus, mosaic=mosaic, tile_margin=0)

    @functools.cached_property
    def observed(self) -> int:
        return self.design.size if self.design.mask is None else int(self.design.mask.sum())

    @functools.cached_property
    def n(self) -> float:
        """The total focus."""
        return float(self.observed if self.focus is None else self.focus.sum())

    @functools.cached_property
    def loss_weights(self) -> Array | None:
        """Focus times weights."""
        weights = self.design.weights
        if self.focus is None or weights is None:
            return weights if self.focus is None else self.focus
        return np.asarray(self.focus * weights)

    @functools.cached_property
    def noise_shares(self) -> Array | float:
        """Each sample's focus times its share of the noise's variance."""
        noise = self.design.noise
        focus = self.design.mask if self.focus is None else self.focus
        shares: Array | float = noise.variance() / noise.sigma**2
        return shares if focus is None else shares * focus

    @functools.cached_property
    def probe_power(self) -> float:
        """The expectation of <e, e>_U over the noise's mean variance."""
        return float(np.mean(self.noise_shares, dtype=float)) * self.design.size

    def weigh(self, v: Array) -> Array:
        return v if self.loss_weights is None else v * self.loss_weights

    def inner(self, first: Array, second: Array) -> float:
        """The inner product of the loss."""
        return float(np.einsum("i,i", self.weigh(first).ravel(), second.ravel()))

    def probe(self, index: int, stream: Stream = Stream.PROBE) -> Array:
        """A draw of the noise."""
        probe = self.design.noise.draw(self.streams.generator(stream, index))
        if np.shape(probe) != self.design.shape:
            raise InputError(
                f"the noise model drew shape {np.shape(probe)} for data of shape {self.design.shape}"
            )
        if not self.design.is_grid and self.design.noise.is_white:
            probe = probe[self.ranks]
        return probe if self._probe_scales is None else probe * self._probe_scales

    def probes(self, indices: Iterable[int], stream: Stream = Stream.PROBE) -> Array:
        """A block of them."""
        return np.stack([self.probe(index, stream) for index in indices])

    @functools.cached_property
    def ranks(self) -> Array:
        """Each row's place in the order of x, which probes follow so that the order of the rows does not matter."""
        order = self.design.order(self.y)
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order))
        return ranks

    @functools.cached_property
    def order(self) -> Array:
        """A curve's rows in the order of x."""
        return np.arange(self.design.size) if self.design.x is None else np.argsort(self.ranks)

    @functools.cached_property
    def _probe_scales(self) -> Array | None:
        weights = self.design.weights
        return (
            None
            if weights is None
            else np.sqrt(np.divide(1, weights, where=weights > 0, out=np.zeros(weights.shape)))
        )

    @functools.cached_property
    def _filler(self) -> GapFiller | None:
        mask = self.design.mask
        return None if mask is None or self.traits.handles_missing else GapFiller(self.design, mask)

    @functools.cached_property
    def capabilities(self) -> Capabilities:
        """Those of the smoother's that are valid for these data."""
        offered = Capabilities.of(self.smoother)
        if self._filler is None:
            return offered
        return Capabilities(**{name: getattr(offered, name) for name in GAP_PROOF})

    def __getstate__(self) -> dict[str, Any]:
        # A smoother that can be pickled may yet have methods that cannot.
        return {name: value for name, value in vars(self).items() if name != "capabilities"}

    def filled(self, v: Array) -> Array:
        return v if self._filler is None else self._filler.fill(v)

    def apply(self, v: Array, h: H) -> Array:
        if self.memo and self.memo.smoother is self.smoother:
            return self.memo.product(self._apply, v, h)
        return self._apply(v, h)

    def _apply(self, v: Array, h: H) -> Array:
        return self.checked(self.smoother.apply(self.filled(v), h), v.shape, h)

    def apply_block(self, block: Array, h: H) -> Array:
        if apply_block := self.capabilities.apply_block:
            filled = block if self._filler is None else np.stack([self.filled(v) for v in block])
            return self.checked(apply_block(filled, h), block.shape, h)
        return (
            self.apply(block[0], h)[None] if len(block) == 1 else np.stack([self.apply(v, h) for v in block])
        )

    def responses(self, probes: Array, fit: Array, h: H) -> Array:
        """How the `fit` at h moves with each probe: A_h times it, or the derivative along it."""
        if self.linear:
            return self.apply_block(probes, h)
        step = self.perturbation
        return np.asarray((self.apply_block(self.y + step * probes, h) - fit) / step)

    def path(self, block: Array) -> Callable[[H], Array]:
        """`h -> apply_block(block, h)`, sharing work between values of h where the smoother can."""
        if self.capabilities.path_block and self.linear:
            whole = self.capabilities.path_block(block)
            return lambda h: self.checked(whole(h), block.shape, h)
        if not self.capabilities.path:
            return functools.partial(self.apply_block, block)
        paths = [self.capabilities.path(self.filled(v)) for v in block]
        return lambda h: self.checked(np.stack([path(h) for path in paths]), block.shape, h)

    def checked(self, result: object, shape: tuple[int, ...], h: H) -> Array:
        """A smoother's output, as floats."""
        values = np.asarray(result)
        culprit = f"the smoother {self.family.name!r}"
        if values.dtype.kind not in "fiub":
            raise InputError(
                f"{culprit} returned values of type {values.dtype}, not an array of real numbers"
            )
        if values.shape != shape:
            raise InputError(f"{culprit} returned shape {values.shape} for input of shape {shape}")
        if not np.isfinite(values).all():
            raise InputError(f"{culprit} returned NaN or infinity at h = {h}; narrow the bounds or mend it")
        return values.astype(float, copy=False)

    @property
    def costly(self) -> bool:
        return self.traits.costly or not self.linear

    @property
    def tail_bias(self) -> float:
        """The typical error in the log of the trace from noise that is not Gaussian; none for a linear smoother."""
        kurtosis = self.design.noise.kurtosis
        return 0.0 if kurtosis == 0 or self.linear else self.traits.tail_bias * kurtosis

    @property
    def linear(self) -> bool:
        declared = self.traits.linear
        return self.behaviour.linear if declared is None else declared

    @property
    def needs_fission(self) -> bool:
        """Whether the smoother is not to be judged by its derivative.

        Even where there is one, a lasso's or a median's jumps with y and h. That evens out only on a large grid.
        """
        if self.linear or self._vouches or self.capabilities.solve or self.capabilities.additive:
            return False
        return self.scale.integers is not None or not self.behaviour.continuous

    @property
    def perturbation(self) -> float:
        """For a nonlinear smoother, the length of a finite difference, relative to the noise."""
        return COARSE_PERTURBATION if self.needs_fission else self.traits.perturbation

    @property
    def on_nodes(self) -> bool:
        """Whether h is chosen among the values that were tried, though the smoother has declared no steps."""
        return self.scale.integers is not None or self.needs_fission

    @property
    def _vouches(self) -> bool:
        """Whether it has declared the finite difference that suits it."""
        return self.traits.linear is False and hasattr(self.smoother, "perturbation")

    @property
    def undeclared(self) -> bool:
        """Whether the smoother has said too little of itself to go untried, as a bare function has."""
        return not (self.traits.linear or self._vouches or Capabilities.of(self.smoother).spectral)

    @property
    def is_regression(self) -> bool:
        """Whether a smoother of unknown kind fits rows on several columns, or on columns that only it knows."""
        x = self.design.x
        on_columns = not self.design.ordered if x is None else x.ndim > 1
        return on_columns and self.undeclared and not (self.capabilities.additive or self.capabilities.solve)

    def trial(self) -> Trial:
        draw = functools.partial(self.probe, stream=Stream.CHECK)
        return Trial(self.apply, self.y, draw, self.inner, self.hs(tried_points(self.log_bounds)))

    @functools.cached_property
    def behaviour(self) -> Behaviour:
        if self.found is not None:
            return self.found
        if not self.undeclared:
            return Behaviour(
                self.traits.linear is not False, falling=self.traits.falling and not self.is_vector
            )
        if self.tile_margin and self.traits.any_shape and (middle := tried_part(self.design)):
            whole = replace(self, design=replace(self.design, weights=None, mask=None), tile_margin=0)
            # A function may yet be tied to the image's shape.
            with contextlib.suppress(ValueError, IndexError):
                return whole.part(lambda values: values[middle].copy()).behaviour
        return self.trial().behaviour(self.traits, on_grid=self.design.is_grid)

    def examined(self) -> "Problem":
        """With the smoother's behaviour found once and for all, and the scale turned if a smaller h smooths more."""
        memo = Memo(self.smoother) if self.undeclared and self.linear else None
        examined = replace(self, found=self.behaviour, memo=memo)
        if self.scale.falling or not self.behaviour.falling:
            return examined
        return replace(
            examined,
            scale=replace(self.scale, falling=True),
            given_bounds=None if self.given_bounds is None else np.sort(1 / self.given_bounds),
            given_h=None if self.given_h is None else 1 / self.given_h,
        )

    @property
    def h_bounds(self) -> Array:
        """`bounds` in the smoother's own terms, shaped like the option."""
        bounds = np.sort(self.scale.h(self.bounds))
        return bounds if self.is_vector else bounds[0]
