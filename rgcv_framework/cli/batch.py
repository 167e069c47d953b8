"""Several images in one run: skipping what is done, surviving what is bad, and a table at the end."""

import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from ..contracts.errors import InputError
from ..files import images
from ..files.disk import write_whole
from ..report import words
from . import console
from .cluster import run_on_cluster
from .processing import Job, Product


class Item(NamedTuple):
    source: Path
    target: Path
    report: Path | None


def run_batch(
    items: list[Item],
    make_job: Callable[[Item], Job],
    *,
    index: Path | None,
    as_json: bool,
    force: bool,
    scheduler: str | None,
) -> int:
    """Process the items, and return the exit code. `index` is the page that lists their reports."""
    results: dict[Item, words.Summary] = {}
    bar = tqdm(total=len(items), unit="image", file=sys.stderr, disable=None, leave=False)

    def record(item: Item, status: str, remark: str, summary: words.Summary) -> None:
        output = None if status == "failed" else str(item.target)
        results[item] = {"file": str(item.source), "output": output, "status": status, **summary}
        bar.write(console.printable(f"[{len(results)}/{len(items)}] {item.source}: {remark}"), sys.stderr)
        bar.update()

    def fail(item: Item, error: Exception) -> None:
        record(item, "failed", f"error: {console.explain(error)}", {"error": console.explain(error)})

    def jobs() -> Iterator[tuple[Item, Job]]:
        for item in items:
            try:
                job = make_job(item)
            except InputError as error:
                fail(item, error)
                continue
            if not force and (summary := _up_to_date(item, job)):
                record(item, "skipped", "up to date, skipped", summary)
            else:
                yield item, job

    with bar:
        serial = ((item, job.run) for item, job in jobs())
        for item, outcome in run_on_cluster(scheduler, jobs()) if scheduler else serial:
            try:
                product = _write(item, outcome())
            except Exception as error:  # whatever one file or plugin does, the others go on
                fail(item, error)
            else:
                record(item, "done", " ".join([f"wrote {item.target}.", *product.notes]), product.summary)

    ordered = {item: results[item] for item in items}
    _summarise(ordered, index)
    if as_json:
        console.print_json(list(ordered.values()))
    if failed := sum(result["status"] == "failed" for result in results.values()):
        return console.complain(f"{failed} of {len(items)} images failed; see above")
    return 0


def _up_to_date(item: Item, job: Job) -> words.Summary | None:
    if item.report is None or item.report.is_file():
        with suppress(InputError):
            return job.finished(images.load(item.target, job.max_pixels))
    return None


def _write(item: Item, product: Product) -> Product:
    # The image goes last, because it marks the job as done.
    if item.report and product.report:
        write_whole(item.report, product.report)
    write_whole(item.target, product.image)
    return product


def _summarise(results: dict[Item, words.Summary], index: Path | None) -> None:
    rows: list[tuple[list[str], str | None, str]] = []
    for item, result in results.items():
        if result["status"] == "failed":
            rows.append(([str(item.source), "", "", "", "failed"], None, result["error"]))
        else:
            link = f"{item.report.parent.name}/{item.report.name}" if item.report else None
            doubt = "" if result["verdict"] == "reliable" else result["reasons"][0]
            rows.append((words.overview(str(item.source), result), link, doubt))
    console.say("")
    console.tabulate([words.OVERVIEW_COLUMNS, *(row for row, _, _ in rows)])
    doubts: dict[str, list[str]] = {}
    for item, result in results.items():
        if result.get("verdict") in ("uncertain", "unreliable"):
            doubts.setdefault(f"{result['verdict']}: {result['reasons'][0]}", []).append(item.source.name)
    for doubt, names in doubts.items():
        console.say("")
        console.say(f"{', '.join(names)}: {doubt}")
    if index:
        from ..report.page import render_index

        write_whole(index, render_index(f"{len(rows)} image{'s' * (len(rows) > 1)}", rows))
        console.say(f"Wrote {index}")
