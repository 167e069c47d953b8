"""`rgcv plugins`."""

import inspect
from collections.abc import Callable
from typing import Any

from ..registry import KINDS, Entry, registry
from . import console


def list_plugins(check: bool) -> int:
    order = [*KINDS, "plugin"]
    entries = sorted(registry().entries, key=lambda entry: (order.index(entry.kind), entry.name))
    faults = [entry.fault or (_check(entry) if check else None) for entry in entries]
    rows = [["Kind", "Name", "Package", "Status", "Fault, or options and their defaults"]]
    for entry, fault in zip(entries, faults, strict=True):
        status = "failed" if fault else "passed" if check else "ok"
        rows.append([entry.kind, entry.name, entry.package, status, fault or _options(entry)])
    console.tabulate(rows, err=False)
    return int(check and any(faults))


def _options(entry: Entry) -> str:
    parameters = inspect.signature(entry.factory).parameters.values()
    return ", ".join(p.name if p.default is p.empty else f"{p.name}={p.default}" for p in parameters)


def _check(entry: Entry) -> str | None:
    from ..testing import check_criterion, check_family, check_noise_model, check_term

    checks: dict[str, Callable[[Any], None]] = {
        "family": check_family,
        "criterion": check_criterion,
        "noise model": check_noise_model,
        "term": check_term,
    }
    try:
        checks[entry.kind](entry.factory)
    except AssertionError as error:
        return str(error) or "an assertion failed"
    except Exception as error:  # a plugin may raise anything, and must not stop the listing
        return console.explain(error)
    return None
