"""The pluggy host: finds plugins, survives the broken ones, and builds what users name."""

import functools
import inspect
from dataclasses import dataclass, fields, is_dataclass
from importlib.metadata import entry_points
from typing import Any, NamedTuple, cast

import pluggy

from .contracts.criterion import Criterion
from .contracts.errors import InputError, suggestion
from .contracts.family import Family
from .contracts.hooks import PROJECT, Hooks, hookimpl
from .contracts.noise import NoiseModel

DISTRIBUTION = "rgcv-framework"
RUN_TIME = "rgcv.register"


class Kind(NamedTuple):
    hook: str
    method: str


KINDS = {
    "family": Kind("rgcv_families", "bind"),
    "criterion": Kind("rgcv_criteria", "score"),
    "noise model": Kind("rgcv_noise_models", "fit"),
    "term": Kind("rgcv_terms", "parts"),
}


@dataclass(frozen=True)
class Entry:
    """One line of `rgcv plugins`. `kind` is a key of `KINDS`, or "plugin" for one that failed as a whole."""

    kind: str
    name: str
    package: str
    factory: Any = None
    fault: str | None = None


class Registry:
    """Everything that plugins offer. Of two claims to a name the first wins, and built-ins come first."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []

    def load_installed(self) -> None:
        found = [
            (point.dist.name if point.dist else point.module, point) for point in entry_points(group=PROJECT)
        ]
        for package, point in sorted(
            found, key=lambda pair: (pair[0] != DISTRIBUTION, pair[0], pair[1].name)
        ):
            try:
                self.entries += self._vetted(_offers(point.load(), package), self.entries)
            except (Exception, SystemExit) as error:
                self.entries.append(Entry("plugin", point.name, package, fault=_describe(error)))

    def register(self, plugin: object) -> None:
        try:
            offers = _offers(_with_hooks(plugin), RUN_TIME)
        except Exception as error:
            raise InputError(f"cannot register {plugin!r}: {error}") from error
        # Running a notebook cell again replaces what it registered before.
        replaced = {(offer.kind, offer.name, RUN_TIME) for offer in offers}
        kept = [entry for entry in self.entries if (entry.kind, entry.name, entry.package) not in replaced]
        vetted = self._vetted(offers, kept)
        for entry in vetted:
            if entry.fault:
                raise InputError(f"cannot register the {entry.kind} {entry.name!r}: {entry.fault}")
        self.entries = kept + vetted

    def names(self, kind: str) -> list[str]:
        return sorted(entry.name for entry in self.entries if entry.kind == kind and not entry.fault)

    def build(self, kind: str, name: str, options: dict[str, Any]) -> Any:
        for entry in self.entries:
            if (entry.kind, entry.name) == (kind, name) and not entry.fault:
                signature = inspect.signature(entry.factory)
                try:
                    signature.bind(**options)
                except TypeError as error:
                    known = ", ".join(signature.parameters) or "none"
                    raise InputError(f"the {kind} {name!r} {error}; its options are: {known}") from error
                return entry.factory(**options)
        names = self.names(kind)
        message = f"unknown {kind} {name!r}{suggestion(name, names)}; choose from {', '.join(names)}"
        if broken := sorted({entry.package for entry in self.entries if entry.fault}):
            message += f". `rgcv plugins` shows a fault in {', '.join(broken)}"
        raise InputError(message)

    @staticmethod
    def _vetted(offers: list[Entry], earlier: list[Entry]) -> list[Entry]:
        owners = {(entry.kind, entry.name): entry.package for entry in earlier if not entry.fault}
        vetted = []
        for offer in offers:
            key = (offer.kind, offer.name)
            if not offer.fault and key in owners:
                offer = Entry(*key, offer.package, fault=f"the name is already taken by {owners[key]}")
            if not offer.fault:
                owners[key] = offer.package
            vetted.append(offer)
        return vetted


def _describe(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())


def _offers(plugin: object, package: str) -> list[Entry]:
    # A manager of its own keeps one plugin's failure from aborting the hook call for the others.
    manager = pluggy.PluginManager(PROJECT)
    manager.add_hookspecs(Hooks)
    manager.register(plugin)
    manager.check_pending()
    if not manager.get_hookcallers(plugin):
        raise TypeError(
            "it is no family, criterion, noise model or term, and has no function marked @rgcv.hookimpl"
        )
    return [
        _offer(kind, factory, package)
        for kind, (hook, _) in KINDS.items()
        for factories in getattr(manager.hook, hook)()
        for factory in factories
    ]


def _offer(kind: str, factory: Any, package: str) -> Entry:
    name, method = getattr(factory, "name", None), KINDS[kind].method
    if not isinstance(name, str):
        return Entry(kind, getattr(factory, "__name__", repr(factory)), package, fault="it has no `name`")
    if not (inspect.isclass(factory) and hasattr(factory, method)):
        return Entry(kind, name, package, fault=f"it is not a class with a `{method}` method")
    return Entry(kind, name, package, factory)


def _with_hooks(plugin: object) -> object:
    """Wrap a lone class or instance as a plugin that offers it."""
    for hook, method in KINDS.values():
        if not inspect.ismodule(plugin) and hasattr(plugin, method):
            offered = plugin if inspect.isclass(plugin) else _class_of_one(plugin, method)
            return type("Lone", (), {hook: hookimpl(lambda self, offered=offered: [offered])})()
    return plugin


def _class_of_one(instance: object, method: str) -> type:
    """A class that takes no options, and always gives this configured instance."""
    members = {"name": getattr(instance, "name", None), method: None, "__new__": lambda cls: instance}
    return type(type(instance).__name__, (), members)


@functools.cache
def registry() -> Registry:
    """The registry of this process, loaded on first use."""
    loaded = Registry()
    loaded.load_installed()
    return loaded


def register(plugin: object) -> None:
    """Make a family, criterion, noise model or term (a class or an instance), or a module with hooks, known."""
    registry().register(plugin)


def options_of(plugin: Any) -> dict[str, Any]:
    """What a plugin was configured with: the inverse of `family`, `criterion` and `noise`."""
    if is_dataclass(plugin):
        return {field.name: getattr(plugin, field.name) for field in fields(plugin) if field.repr}
    return {
        name: value for name, value in getattr(plugin, "__dict__", {}).items() if not name.startswith("_")
    }


def family(name: str, /, **options: Any) -> Family:
    """A registered family, configured: `family("kernel", kernel="biweight")`."""
    return cast(Family, registry().build("family", name, options))


def criterion(name: str, /, **options: Any) -> Criterion:
    """A registered criterion, configured: `criterion("gcv", inflation=1.4)`."""
    return cast(Criterion, registry().build("criterion", name, options))


def noise(name: str, /, **options: Any) -> NoiseModel:
    """A registered noise model, configured: `noise("poisson-gaussian", gain=2.0, offset=9.0)`."""
    return cast(NoiseModel, registry().build("noise model", name, options))
