import base64
import html
import re
import shutil
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pytest

import rgcv_framework as rgcv
from rgcv_framework.report import words, write_report
from rgcv_framework.report.planes import Plane


def drawn_text(page):
    drawings = re.findall(r"data:image/svg\+xml;base64,([^\"]+)", page)
    return "\n".join("".join(ElementTree.fromstring(base64.b64decode(svg)).itertext()) for svg in drawings)


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


def test_every_kind_has_a_self_contained_report_that_leads_with_the_verdict(selection, tmp_path):
    selection.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(address.startswith("data:") for address in re.findall(r'(?:src|href)="([^"]*)"', page))
    opening = html.unescape(page[page.index("<body>") : page.index("<img")])
    assert all(text in opening for text in (f"{selection.verdict}:", *selection.reasons))
    assert "Are there outliers?" in drawn_text(page)
    assert 'onerror="' not in page


@pytest.mark.filterwarnings("ignore:Glyph")
def test_the_plot_of_a_curve_shows_the_fit_and_the_choice(selection_of):
    selection = selection_of("curve")
    figure = selection.plot()
    lines = {line.get_label(): line for axes in figure.axes for line in axes.lines}
    np.testing.assert_allclose(
        lines["fit"].get_ydata(), selection.predict(lines["fit"].get_xdata()), atol=1e-6
    )
    assert lines["choice"].get_xdata()[0] == selection.h
    figure.canvas.draw()
    plt.close(figure)


def test_the_notebook_view_of_a_model_names_its_terms_and_the_joint_region(selection_of, hostile):
    view = selection_of("additive")._repr_html_()
    assert view.count("<img") == 1
    assert hostile in drawn_text(view)
    assert "95% joint region" in drawn_text(view)


@pytest.mark.parametrize("shape", [(1100, 1000), (100_000,)])
def test_a_report_stays_small(tmp_path, shape):
    y = np.random.default_rng(0).normal(size=shape) + np.sin(np.arange(shape[-1]) / 50)
    rgcv.select(y, "tikhonov", sigma=1.0).report(tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 2_500_000


def test_a_stack_is_shown_where_it_has_detail():
    stack = np.zeros((4, 700, 2000))
    stack[2, :, 1500:] = np.random.default_rng(0).random((700, 500))
    plane = Plane.choose(stack, None)
    assert plane.description.startswith("slice 3 of 4")
    assert plane.columns.stop > 1600


def test_an_interval_is_worded_so_that_its_ends_differ():
    assert words.span(1.00012, 1.00049) == "1.0001 to 1.0005"
    assert [words.span(0, 2), words.span(2, None), words.span(0, None)] == [
        "up to 2",
        "2 or more",
        "any value",
    ]


@pytest.mark.parametrize("kind", ["grey", "curve"])
def test_in_a_browser(browser, selection_of, hostile, tmp_path, kind):
    path = tmp_path / "report.html"
    write_report(selection_of(kind), path, title=hostile)
    page, events = browser.new_page(offline=True, viewport={"width": 420, "height": 800}), []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda error: events.append(str(error)))
    page.goto(path.as_uri())
    assert page.title() == page.inner_text("h1") == hostile
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 420
    if kind == "grey":
        slider = page.locator(".slider")
        middle = slider.screenshot()
        slider.click(position={"x": 30, "y": 30})
        assert slider.screenshot() != middle
    assert [event for event in events if not event.startswith("data:")] == [path.as_uri()]


def test_each_term_has_its_interval_beside_its_name(selection_of):
    summary = selection_of("additive").to_dict()
    lines = [text for _, text in words.facts(summary)]
    smooth = [(term, line) for term, line in zip(summary["terms"], lines, strict=False) if term["h"]]
    for (term, line), span in zip(smooth, words.spans(summary), strict=True):
        assert line.startswith(term["name"])
        assert line.endswith(f"({span})")
