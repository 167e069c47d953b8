"""Several images in one run: skipping what is done, surviving what is bad, and a table at the end."""

import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from tqdm import tqdm

from ..contracts.errors import InputError
from ..files import images
from ..files.ownership import check_writable, write_result
from ..report import words
from . import console
from .cluster import run_on_cluster
from .processing import Job
from .targets import Item


def run_batch(
    items: list[Item],
    make_job: Callable[[Item], Job],
    *,
    index: Path | None,
    as_json: bool,
    force: bool,
    max_pixels: int,
    scheduler: str | None,
    common_fault: Callable[[], str | None],
) -> int:
    """Process the items, and return the exit code.

    `index` is the page that lists their reports. `common_fault` gives the error that any image would meet.
    """
    results: dict[Item, words.Summary] = {}
    bar = tqdm(total=len(items), unit="image", file=sys.stderr, disable=None, leave=False)

    def record(item: Item, status: str, remark: str, summary: words.Summary, output: Path | None) -> None:
        results[item] = {
            "file": str(item.source),
            "output": output and str(output),
            "status": status,
            **summary,
        }
        bar.write(console.printable(f"[{len(results)}/{len(items)}] {item.source}: {remark}"), sys.stderr)
        bar.update()

    def fail(item: Item, error: Exception) -> None:
        record(item, "failed", f"error: {console.explain(error)}", {"error": console.explain(error)}, None)

    def jobs() -> Iterator[tuple[Item, Job]]:
        for item in items:
            try:
                job = make_job(item)
                if not force and (found := _up_to_date(item, job)):
                    record(item, "skipped", "up to date, skipped", *found)
                    continue
                for path in () if force else item.planned:
                    check_writable(path)
            except InputError as error:
                fail(item, error)
            else:
                yield item, job

    with bar:
        serial = ((item, job.run) for item, job in jobs())
        for item, outcome in run_on_cluster(scheduler, jobs()) if scheduler else serial:
            try:
                product = outcome()
                target, remarks = item.write(product, force, max_pixels)
            except Exception as error:  # whatever one file or plugin does, the others go on
                if console.explain(error) == common_fault():
                    raise InputError(console.explain(error)) from error
                fail(item, error)
            else:
                record(
                    item,
                    "done",
                    " ".join([f"wrote {target}.", *product.notes, *remarks]),
                    product.summary,
                    target,
                )

    ordered = {item: results[item] for item in items}
    _summarise(ordered, index, force)
    if as_json:
        console.print_json(list(ordered.values()))
    if failed := sum(result["status"] == "failed" for result in results.values()):
        return console.complain(f"{failed} of {len(items)} images failed; see above")
    return 0


def _up_to_date(item: Item, job: Job) -> tuple[words.Summary, Path] | None:
    if all(path.is_file() for path in item.planned[1:]):
        for target in item.images:
            with suppress(InputError):
                if summary := job.finished(images.load(target, job.max_pixels)):
                    return summary, target
    return None


def _summarise(results: dict[Item, words.Summary], index: Path | None, force: bool) -> None:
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

        write_result(index, render_index(f"{len(rows)} image{'s' * (len(rows) > 1)}", rows), force)
        console.say(f"Wrote {index}")
