"""The manual's code and the examples run as written."""

import re
import runpy
import sys

import numpy as np
import pytest

import rgcv_framework as rgcv
from rgcv_framework.registry import registry
from rgcv_framework.tasks.additive_selection import AdditiveSelection
from rgcv_framework.tasks.lazy import LazySelection
from support import ROOT

MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES = [page for page in MANUAL if "```python" in page.read_text()]
# The tables take minutes; tests/engine/test_accuracy.py runs a part of them.
EXAMPLES = [path for path in sorted((ROOT / "examples").glob("*.py")) if path.name != "girard_tables.py"]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry(), "entries", list(registry().entries))


def recording(initialise, results):
    def record(result, *arguments, **options):
        initialise(result, *arguments, **options)
        results.append(result)

    return record


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, monkeypatch, capsys, tmp_path):
    results = []
    for kind in (rgcv.Selection, AdditiveSelection, LazySelection):
        monkeypatch.setattr(kind, "__init__", recording(kind.__init__, results))
    code = "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.S | re.M))
    exec(compile(code, page, "exec"), {"__name__": "__main__"})
    assert not re.search(r"\bnan\b", capsys.readouterr().out, re.I)
    assert results or any(tmp_path.iterdir())
    for result in list(results):
        # An example must show rgcv at work: a fit that removes noise, and that it does not itself reject.
        assert result.verdict != "unreliable", result.reasons
        if isinstance(result, AdditiveSelection):
            result = rgcv.Selection(result.study.of_working(), result.log_h)
        problem, residuals = result.study.problem, np.nan_to_num(result.data - result.study.fit(result.h))
        assert 0.3 < np.sqrt(problem.inner(residuals, residuals) / problem.n) / result.sigma < 1.5


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_the_names_that_a_page_mentions_exist(page):
    mentioned = set(re.findall(r"(?<![\w./-])rgcv\.(\w+)", page.read_text()))
    assert mentioned <= set(dir(rgcv))


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_example(path, monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(sys, "argv", [str(path)])
    runpy.run_path(str(path), run_name="__main__")
    assert capsys.readouterr().out or list(tmp_path.rglob("*.png"))
