"""The manual's code and the examples run as written."""

import re
import runpy
import sys

import pytest

from rgcv_framework.registry import registry
from support import ROOT

PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if "```python" in page.read_text()
]
# The tables take minutes; tests/engine/test_accuracy.py runs a part of them.
EXAMPLES = [path for path in sorted((ROOT / "examples").glob("*.py")) if path.name != "girard_tables.py"]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry(), "entries", list(registry().entries))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page):
    names = {"__name__": "__main__"}
    exec(
        compile("\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.S | re.M)), page, "exec"),
        names,
    )
    assert any(
        type(value).__module__.startswith("rgcv_framework") or name == "rgcv" for name, value in names.items()
    )


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_example(path, monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(sys, "argv", [str(path)])
    runpy.run_path(str(path), run_name="__main__")
    assert capsys.readouterr().out or list(tmp_path.rglob("*.png"))
