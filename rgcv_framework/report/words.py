"""A result in plain words, made from `Selection.to_dict()`."""

import math
from typing import Any

Summary = dict[str, Any]

_HEADLINES = {
    "reliable": "the amount of smoothing is close to the best possible, so use the result as it is.",
    "uncertain": "the result is usable, but another amount of smoothing may be noticeably better.",
    "unreliable": "do not rely on this result until you have dealt with the cause below.",
}
_NOISES = {
    "white": "independent from one sample to the next",
    "poisson-gaussian": "growing with brightness",
    "signal-dependent": "changing with brightness",
    "changing-variance": "stronger in some places than in others",
    "correlated": "shared between neighbours",
}
_INVERSE_TASKS = ("deconvolve", "regularize")


def headline(summary: Summary) -> str:
    if summary["verdict"] == "reliable" and summary.get("concerns") == "solution":
        return "the amount of smoothing is close to the best for the solution. Its finest detail is less certain."
    return _HEADLINES[summary["verdict"]]


def number(value: float, digits: int = 3) -> str:
    if 10**digits <= abs(value) < 1e7:
        return f"{value:,.0f}"
    return f"{value:.{digits}g}"


def choice(summary: Summary) -> str:
    return "; ".join(number(h) for h in _listed(summary["h"]))


def spans(summary: Summary) -> list[str]:
    """Each parameter's interval, with enough digits to tell its ends apart."""
    if summary["interval"] is None:
        return ["not estimated"]
    return [span(low, high) for low, high in zip(*map(_listed, summary["interval"]), strict=True)]


def span(low: float, high: float | None) -> str:
    if high is None or math.isinf(high):
        return f"{number(low)} or more" if low else "any value"
    if not low:
        return f"up to {number(high)}"
    digits = next((digits for digits in range(3, 6) if number(low, digits) != number(high, digits)), 3)
    return f"{number(low, digits)} to {number(high, digits)}"


def facts(summary: Summary) -> list[tuple[str, str]]:
    """The choice, its interval and the noise, as labelled sentences."""
    smoother = summary.get("smoother", "larger")
    method = f"family {summary['family']}, criterion {summary['criterion']}; {smoother} is smoother"
    if summary.get("concerns") == "solution":
        method = f"family {summary['family']}, judged by the solution's error; larger is smoother"
    interval = "; ".join(spans(summary))
    if summary["interval"] is not None:
        interval += " (95% interval for the best h)"
    smoothing = [("Smoothing", f"h = {choice(summary)} ({method})"), ("Interval", interval)]
    if "terms" in summary:  # each has its own h and interval, beside its name
        smoothing = [("Smoothing", f"one h for each curve ({method})")]
    kind = _NOISES.get(summary["noise"])
    noise = f"{summary['noise']}: {kind}" if kind else summary["noise"]
    noise_line = f"sigma = {number(summary['sigma'])} in the data's units ({noise})"
    result = f"its error is about {number(math.sqrt(summary['risk']), 2)} (root mean square)"
    if summary["task"] in _INVERSE_TASKS:
        result += " in the data's space; the solution's is larger"
    elif summary["task"] != "denoise":
        result += f", with {number(summary['edf'])} degrees of freedom"
    if summary.get("link", "identity") != "identity":
        dispersion, explained = number(summary["sigma"] ** 2), summary["deviance_explained"] or 0
        noise_line = f"{summary['response']}, with a {summary['link']} link and a dispersion of {dispersion}"
        result = (
            f"it explains {explained:.1%} of the deviance, with {number(summary['edf'])} degrees of freedom"
        )
    terms = [("" if index else "Terms", _term(term)) for index, term in enumerate(summary.get("terms", ()))]
    return [
        *terms,
        *(smoothing if summary["h"] != [] else ()),
        ("Noise", noise_line),
        ("Fit", result),
    ]


def _term(term: Summary) -> str:
    text = f"{term['name']}: {term['status']}, edf {term['edf']:.1f}"
    if term["edf_interval"]:
        text += " (95% interval {:.1f} to {:.1f})".format(*term["edf_interval"])
    if term["h"]:
        text += f", h = {choice(term)}"
    return text + (f" ({'; '.join(spans(term))})" if term["interval"] else "")


def overview(name: str, summary: Summary) -> list[str]:
    """A row under `OVERVIEW_COLUMNS`."""
    return [name, choice(summary), "; ".join(spans(summary)), number(summary["sigma"]), summary["verdict"]]


OVERVIEW_COLUMNS = ["File", "h", "95% interval", "Noise", "Verdict"]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
