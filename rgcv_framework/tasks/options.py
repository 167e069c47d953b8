"""From a user's arguments to the engine's problem."""

import inspect
import math
from concurrent.futures import Executor
from dataclasses import fields, replace
from numbers import Integral
from typing import Any, TypedDict, Unpack, cast

import numpy as np

from .. import registry
from ..contracts.arrays import Array
from ..contracts.capabilities import Capabilities
from ..contracts.criterion import Criterion
from ..contracts.design import Design, Layout
from ..contracts.errors import InputError
from ..contracts.family import Family, Smoother
from ..contracts.noise import Noise, WhiteNoise
from ..engine.freedom import positive_values
from ..engine.problem import Problem, default_criterion
from ..engine.scale import Scale
from ..engine.streams import Streams
from ..engine.workers import Workers
from . import inputs
from .channels import are_joint
from .functions import FunctionFamily

MOST_REPLICATES = 100_000


class Options(TypedDict, total=False):
    """The options of every task.

    Attributes:
        criterion: A name or a configured criterion. By default C_L where the noise level is known, else
            "steady": GCV, held back by REML.
        sigma: The known standard deviation of white noise, in the data's units.
        noise: A name or a configured noise model; "auto" by default. `sigma`, or a criterion that
            does not use the noise level, means white.
        h: Fit at this h, with one value for each parameter. The verdict says what that costs against the best h.
        edf: Fit with these degrees of freedom instead; for an additive model, in all or for each smooth term.
        channels: "separate" keeps each channel's fit free of the others, and "joint" lets them help each other.
            By default only the three colours of a photograph are joint.
        bounds: `(low, high)` for h, or one pair for each parameter; or a `range`, if h is one of those integers.
            By default the family's.
        focus: Loss weights shaped like y: where the fit should be good.
        replicates: 200 by default; 0 selects without estimating accuracy.
        tolerance: The excess loss, relative to the best h's, that "reliable" allows: 0.06 for images, else 0.5.
        rng: A seed or Generator; 0 by default.
        workers: A count or an Executor. By default built-ins use all cores, and your own code only one.
        progress: Show a progress bar.
    """

    criterion: Any
    sigma: float | None
    noise: Any
    h: Any
    edf: Any
    channels: str
    bounds: Any
    focus: Any
    replicates: int
    tolerance: float | None
    rng: Any
    workers: int | Executor | None
    progress: bool


def make_problem(
    y: Any,
    family: Any,
    x: Any = None,
    weights: Any = None,
    channel_axis: int | None = None,
    *,
    ordered: bool = True,
    **options: Unpack[Options],
) -> Problem:
    """Check everything, fit the noise, and bind the family."""
    if unknown := sorted(options.keys() - Options.__annotations__.keys()):
        raise InputError(
            f"unknown option {unknown[0]!r}; the options are {', '.join(Options.__annotations__)}. "
            "A family's own options go in rgcv.family(name, ...)"
        )
    bounds = None if options.get("bounds") is None else inputs.bounds_array(options["bounds"])
    h, edf = (
        None if (given := options.get(name)) is None else positive_values(given, name)
        for name in ("h", "edf")
    )
    if h is not None and edf is not None:
        raise InputError("give h or edf, not both")
    integers = given if isinstance(given := options.get("bounds"), range) else None
    family = _family(family, integers or bounds)
    named = options.get("criterion", "auto")
    criterion = None if is_named(named, "auto", "steady") else _plugin(named, "criterion")
    replicates = options.get("replicates", 200)
    if not (isinstance(replicates, Integral) and 0 <= replicates <= MOST_REPLICATES):
        raise InputError(
            f"replicates must be a whole number from 0 to {MOST_REPLICATES:,}, not {replicates!r}"
        )
    workers = Workers.from_options(options.get("workers"), options.get("progress", False))
    streams = Streams.from_option(options.get("rng", 0))

    data = inputs.observations(y, weights)
    layout = Layout(
        shape=data.y.shape,
        x=None if x is None else inputs.positions(x, data.y.shape),
        weights=data.weights,
        mask=data.mask,
        channel_axis=inputs.channel_axis(channel_axis, data.y.ndim),
        ordered=ordered,
        threads=workers.threads,
        seed=streams.seed,
    )
    focus = _focus(options.get("focus"), layout)
    if focus is not None and "likelihood" in getattr(criterion, "needs", ()):
        raise InputError("a likelihood concerns all the data, so this criterion cannot take a focus")
    tolerance = options.get("tolerance")
    tolerance = (
        (0.06 if layout.is_image else 0.5) if tolerance is None else inputs.positive(tolerance, "tolerance")
    )
    noise = _fit_noise(data, layout, criterion, options.get("noise"), options.get("sigma"))
    design = Design(
        noise=noise,
        joint_channels=are_joint(data.y, layout, options.get("channels", "auto")),
        **{field.name: getattr(layout, field.name) for field in fields(layout)},
    )
    smoother = _bind(family, design, bounds, 0 if h is None else h.size)
    count = inputs.bounds_array(smoother.bounds).size // 2
    scale = _scale(smoother, integers, bounds)
    if h is not None and h.shape not in ((), (count,)):
        raise InputError(
            f"h must be {'a number' if count == 1 else f'1 or {count} numbers'}, not {h.tolist()}"
        )
    if h is not None:
        scale.check(h)
    return Problem(
        y=data.y,
        design=design,
        family=family,
        smoother=smoother,
        criterion=criterion or default_criterion(noise),
        automatic=criterion is None,
        focus=focus,
        scale=scale,
        given_bounds=None if bounds is None else scale.bounds(scale.integers or bounds),
        given_h=None if h is None else scale.amount(np.full(count, h)),
        given_edf=edf,
        replicates=int(replicates),
        tolerance=tolerance,
        streams=streams,
        workers=workers,
        constant=data.constant,
    )


def is_named(given: Any, *names: str) -> bool:
    """Whether an option was left out or is one of these names."""
    return given is None or (isinstance(given, str) and given in names)


def _plugin(given: Any, kind: str) -> Any:
    """A configured plugin, from a name, a class or an instance."""
    if isinstance(given, str):
        return registry.registry().build(kind, given, {})
    method = registry.KINDS[kind].method
    if not (hasattr(given, method) and hasattr(given, "name")):
        raise InputError(
            f"a {kind} is a registered name, or has a `name` and a `{method}` method; not {given!r}"
        )
    return given() if inspect.isclass(given) else given


def _family(given: Any, bounds: Array | range | None) -> Family:
    if callable(given) and not hasattr(given, "bind"):
        if bounds is None:
            raise InputError("a function has no default range of h; pass bounds=(low, high), or a range")
        return cast(Family, FunctionFamily(given, bounds))
    return cast(Family, _plugin(given, "family"))


def _bind(family: Family, design: Design, bounds: Array | None, given_values: int) -> Smoother:
    smoother = family.bind(design)
    if not (hasattr(smoother, "bounds") and hasattr(smoother, "apply")):
        raise InputError(f"the family {family.name!r} must bind to a smoother that has `bounds` and `apply`")
    pairs = len(bounds) if bounds is not None and bounds.ndim == 2 else 0
    if max(pairs, given_values) > 1 and (per_axis := Capabilities.of(smoother).per_axis):
        smoother = per_axis()
    count = inputs.bounds_array(smoother.bounds, f"the bounds of the family {family.name!r}").size // 2
    if bounds is not None and bounds.ndim == 2 and pairs != count:
        raise InputError(f"bounds has {pairs} pairs, but h has {count} parameters here")
    return smoother


def _scale(smoother: Smoother, integers: range | None, bounds: Array | None) -> Scale:
    """A family whose own bounds are a range keeps to integers of that step, within any pair of bounds."""
    own = smoother.bounds
    if integers is None and isinstance(own, range):
        integers = own
        if bounds is not None:
            low, high, step = math.ceil(bounds.min()), math.floor(bounds.max()), abs(own.step)
            integers = range(low + (own.start - low) % step, high + 1, step)
            inputs.bounds_array(integers)
    if integers is None:
        return Scale()
    if inputs.bounds_array(own).ndim == 2:
        raise InputError("bounds may be a range only where h is a single number")
    return Scale(integers if integers.step > 0 else integers[::-1])


def _focus(given: Any, layout: Layout) -> Array | None:
    if given is None:
        return None
    focus = inputs.loss_weights(given, "focus", layout.shape)
    if layout.mask is not None:
        focus *= layout.mask
    if not focus.any():
        raise InputError("focus is zero wherever there are data")
    return np.asarray(focus / focus.max())


def _fit_noise(
    data: inputs.Observations, layout: Layout, criterion: Criterion | None, given: Any, sigma: Any
) -> Noise:
    if isinstance(given, Noise):
        return given.transfer(data.y)
    automatic = is_named(given, "auto")
    if sigma is not None:
        if not is_named(given, "auto", "white"):
            raise InputError("sigma is the level of white noise; give it or another noise model, not both")
        model = registry.noise("white", sigma=inputs.positive(sigma, "sigma"))
    elif automatic:
        assumes_white = criterion is not None and "level" not in getattr(criterion, "needs", ())
        model = registry.noise("white" if assumes_white else "auto")
    else:
        model = _plugin(given, "noise model")
    if data.constant:
        # Any positive scale will do: it only sets the range of h.
        return WhiteNoise(shape=layout.shape, sigma=1e-3 * abs(float(data.y.flat[0])) + 1e-3, known=False)
    noise = model.fit(data.y, layout)
    if not (isinstance(noise, Noise) and 0 <= noise.sigma < math.inf):
        raise InputError(f"the noise model {model.name!r} must return an rgcv.Noise with a finite sigma")
    if not (layout.ordered or noise.known):
        # Differences between neighbours say nothing of rows that may be sorted.
        weights = 1.0 if layout.weights is None else layout.weights
        return replace(noise, sigma=math.sqrt(np.mean((data.y - data.y.mean()) ** 2 * weights)))
    return noise if noise.sigma > 0 else replace(noise, sigma=1e-9 * float(np.ptp(data.y)))
