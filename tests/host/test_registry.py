import json
import os
import shutil
import subprocess
import sys
from types import ModuleType

import numpy as np
import pytest

import rgcv_framework as rgcv
from rgcv_framework.registry import Registry, registry
from support import ROOT

Y = np.sin(np.arange(100) / 10) + 0.2 * np.random.default_rng(0).normal(size=100)
FAMILY = """
import rgcv_framework as rgcv
class Family:
    name = {name!r}
    def bind(self, design): ...
@rgcv.hookimpl
def {hook}():
    return {result}
"""


def plugin_source(name="good", hook="rgcv_families", result="[Family]"):
    return FAMILY.format(name=name, hook=hook, result=result)


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Load a registry beside packages given as `name=source`, whose entry points all have one name."""

    def load(**sources):
        for package, source in sources.items():
            (tmp_path / f"{package}.py").write_text(source)
            info = tmp_path / f"{package}-1.dist-info"
            info.mkdir()
            (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1\n")
            (info / "entry_points.txt").write_text(f"[rgcv]\ngrids = {package}\n")
            monkeypatch.delitem(sys.modules, package, raising=False)
        monkeypatch.syspath_prepend(tmp_path)
        loaded = Registry()
        loaded.load_installed()
        return loaded

    return load


@pytest.fixture(autouse=True)
def restored_registry(monkeypatch):
    monkeypatch.setattr(registry(), "entries", list(registry().entries))


@pytest.mark.parametrize(
    ("source", "fault"),
    [
        ("import missing_module", "No module named 'missing_module'"),
        ("raise SystemExit(3)", "SystemExit"),
        ("", "hookimpl"),
        (plugin_source(hook="rgcv_familes"), "rgcv_familes"),
        (plugin_source(result="1 / 0"), "ZeroDivisionError"),
        (plugin_source(result="[int]"), "no `name`"),
        (plugin_source(name="kernel"), "taken by rgcv-framework"),
    ],
)
def test_a_broken_plugin_is_named_and_stops_nothing(installed, source, fault):
    loaded = installed(broken=source, sound=plugin_source())
    (entry,) = (entry for entry in loaded.entries if entry.fault)
    assert entry.package == "broken"
    assert fault in entry.fault
    assert {"good", "kernel"} <= set(loaded.names("family"))
    assert type(loaded.build("family", "kernel", {})).__module__.startswith("rgcv_plugins")


def test_a_clash_between_outsiders_names_both(installed):
    (entry,) = (
        entry for entry in installed(first=plugin_source(), second=plugin_source()).entries if entry.fault
    )
    assert (entry.package, entry.fault) == ("second", "the name is already taken by first")


def test_registering_takes_one_call_and_may_be_repeated():
    for top in (5.0, 50.0):

        class Blend:
            name, bounds = "blend", (0.01, top)

            def bind(self, design):
                return self

            def apply(self, v, h):
                return (v + h * v.mean()) / (1 + h)

        rgcv.register(Blend)
        chosen = rgcv.select(Y, "blend", sigma=0.2)
        assert chosen.to_dict()["bounds"] == [0.01, top]
    # C_L's minimiser is James and Stein's.
    assert chosen.h / (1 + chosen.h) == pytest.approx(99 * 0.2**2 / np.sum((Y - Y.mean()) ** 2), rel=0.02)


def test_a_module_can_be_registered_but_not_over_a_built_in():
    module = ModuleType("mine")
    exec(plugin_source(), vars(module))
    rgcv.register(module)
    assert rgcv.family("good").name == "good"
    exec(plugin_source(name="spline"), vars(module))
    with pytest.raises(rgcv.InputError, match="already taken"):
        rgcv.register(module)


def test_an_unknown_option_lists_the_known_ones():
    with pytest.raises(rgcv.InputError, match="kernel, boundary"):
        rgcv.family("kernel", shape="biweight")


def test_the_example_plugin_installs_and_works_from_python_and_the_command(tmp_path):
    assert len((ROOT / "examples/plugin/rgcv_ewma.py").read_text().splitlines()) < 40
    source = shutil.copytree(ROOT / "examples/plugin", tmp_path / "source")
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}

    def python(*arguments):
        done = subprocess.run(
            [sys.executable, *map(str, arguments)],
            env=environment,
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    python(
        "-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation", "--target", "site", source
    )
    np.savetxt(tmp_path / "data.csv", np.c_[np.arange(100), Y], delimiter=",", header="x,y", comments="")
    script = """
import numpy as np, rgcv_framework as rgcv
from rgcv_framework.testing import check_criterion, check_family
check_family("exponential"), check_criterion("bic")
x, y = np.loadtxt("data.csv", delimiter=",", skiprows=1).T
for mode in ("wrap", "reflect"):
    print(rgcv.smooth(x, y, rgcv.family("exponential", mode=mode), criterion="bic").h)
"""
    wrapped, reflected = map(float, python("-c", script).split())
    command = (
        "-m rgcv_framework smooth data.csv --family exponential --option mode=wrap --criterion bic --json"
    )
    assert json.loads(python(*command.split()))["h"] == pytest.approx(wrapped)
    assert wrapped != pytest.approx(reflected)


def test_using_the_package_loads_no_plotting_jit_or_data_frame_library():
    script = """
import sys, numpy as np, rgcv_framework as rgcv
rgcv.smooth(np.arange(50.0), np.random.default_rng(0).normal(size=50)).to_dict()
print(*{"matplotlib", "numba", "pandas", "dask", "sklearn"} & set(sys.modules))
"""
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
        == "\n"
    )
