import pytest

import rgcv_framework as rgcv
from rgcv_framework.registry import Entry, registry


class Cropping:
    name, bounds = "cropping", (0.1, 10)

    def bind(self, design):
        return self

    def apply(self, v, h):
        return v[1:]


@pytest.fixture
def entries(monkeypatch):
    monkeypatch.setattr(registry(), "entries", [e for e in registry().entries if e.name in ("gcv", "white")])


def line_of(name, result):
    return next(line for line in result.stdout.splitlines() if f" {name} " in line)


def test_the_listing_names_packages_options_and_faults(rgcv_command, entries):
    registry().entries.append(Entry("plugin", "broken", "rgcv-broken", fault="ImportError: no module"))
    result = rgcv_command("plugins")
    assert line_of("gcv", result).split() == ["criterion", "gcv", "rgcv-framework", "ok", "inflation=1.0"]
    assert line_of("broken", result).split()[2:5] == ["rgcv-broken", "failed", "ImportError:"]


def test_check_fails_on_a_broken_contract(rgcv_command, entries):
    assert "passed" in line_of("gcv", rgcv_command("plugins", "--check"))
    rgcv.register(Cropping)
    assert "shape" in line_of("cropping", rgcv_command("plugins", "--check", code=1))
