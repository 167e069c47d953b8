"""`rgcv denoise` and `rgcv deconvolve`: which files are read and written."""

import math
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..contracts.arrays import Array
from ..contracts.errors import InputError
from ..files import images as image_files
from ..files.disk import check_targets, write_whole
from . import console
from .batch import Item, run_batch
from .options import Settings
from .processing import Job


def denoise(
    images: tuple[Path, ...],
    output: str | None,
    report: Path | None,
    as_json: bool,
    force: bool,
    scheduler: str | None,
    settings: Settings,
    **options: Any,
) -> int:
    make_job = partial(_job, settings=settings, report=report, **options)
    if scheduler is None:
        settings.keywords("patch")  # a wrong name is one error, not one for each file
    if len(images) == 1 and not images[0].is_dir():
        item = Item(images[0], _target(images[0], output, "denoised"), report)
        if scheduler is None:
            _run_one(item, make_job, as_json)
            return 0
        items, report = [item], None
    else:
        items = _plan(images, output, report)
    targets = [path for item in items for path in (item.target, item.report) if path]
    check_targets([item.source for item in items], targets + ([report] if report else []))
    return run_batch(items, make_job, index=report, as_json=as_json, force=force, scheduler=scheduler)


def deconvolve(
    image: Path,
    psf_file: Path | None,
    psf_sigma: str | None,
    output: str | None,
    report: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    item = Item(image, _target(image, output, "deconvolved"), report)
    if psf_file:
        check_targets([psf_file], [path for path in (item.target, report) if path])
        with console.naming(psf_file):
            options["psf"] = _read_psf(psf_file)
    else:
        options["psf"] = _sigmas(psf_sigma or "")
    _run_one(item, partial(_job, report=report, **options), as_json)


def _job(item: Item, report: Path | None, max_pixels: int, **options: Any) -> Job:
    data = image_files.load(item.source, max_pixels)
    return Job(
        name=item.source.name,
        data=data,
        format=image_files.format_of(item.target),
        max_pixels=max_pixels,
        command=console.command_line() if report else None,
        **options,
    )


def _run_one(item: Item, make_job: Callable[..., Job], as_json: bool) -> None:
    written = [path for path in (item.target, item.report) if path]
    check_targets([item.source], written)
    with console.naming(item.source):
        product = make_job(item, progress=sys.stderr.isatty()).run()
    write_whole(item.target, product.image)
    if item.report and product.report:
        write_whole(item.report, product.report)
    console.announce(product.summary, product.notes, written, as_json)


def _target(source: Path, output: str | None, ending: str) -> Path:
    suffix = source.suffix if source.suffix.lower() in image_files.FORMATS else f"{source.suffix}.tif"
    if output is None:
        return source.parent / f"{source.stem}_{ending}{suffix}"
    if output.endswith(("/", os.sep)) or Path(output).is_dir():
        return Path(output) / f"{source.stem}{suffix}"
    return Path(output)


def _plan(paths: tuple[Path, ...], output: str | None, report: Path | None) -> list[Item]:
    """Every image that is named or lies directly in a named folder, with the names of its results."""
    if output and Path(output).suffix.lower() in image_files.FORMATS and not Path(output).is_dir():
        raise InputError(f"with several images, -o names a folder, not a file like {output}")
    targets: dict[Path, Path] = {}
    for path in paths:
        sources, folder = [path], output and f"{output}/"
        if path.is_dir():
            visible = (file for file in path.iterdir() if not file.name.startswith(".") and not file.is_dir())
            sources = sorted(file for file in visible if file.suffix.lower() in image_files.FORMATS)
            folder = folder or f"{path}/denoised/"
            if not sources:
                raise InputError(f"{path}: the folder holds no PNG, TIFF or JPEG file")
        targets.update((source, _target(source, folder, "denoised")) for source in sources)
    pages = report and report.with_name(f"{report.stem}_files")
    return [
        Item(source, target, pages and pages / f"{source.name}.html") for source, target in targets.items()
    ]


def _sigmas(text: str) -> tuple[float, ...]:
    try:
        sigmas = tuple(map(float, text.split(",")))
    except ValueError:
        sigmas = ()
    if not any(sigmas) or not all(0 <= sigma < math.inf for sigma in sigmas):
        raise InputError(f"--psf-sigma takes a positive number, or one for each axis, not {text!r}")
    return sigmas


def _read_psf(path: Path) -> Array:
    """The point-spread function, scaled to sum to 1 so that the image keeps its brightness."""
    suffix = path.suffix.lower()
    if suffix in (".npy", ".txt", ".csv"):
        try:
            psf = (
                np.load(path)
                if suffix == ".npy"
                else np.loadtxt(path, delimiter="," if suffix == ".csv" else None, ndmin=2)
            )
            psf = np.asarray(psf, dtype=float)
        except (ValueError, TypeError, EOFError) as error:
            raise InputError(f"it is not an array of numbers ({error})") from error
    else:
        picture = image_files.decode(image_files.load(path))
        psf = picture.values().astype(float)
        if "S" in picture.axes:
            psf = psf.mean(axis=picture.axes.index("S"))
    if not 0 < psf.sum() < math.inf:
        raise InputError("a point-spread function needs finite values with a positive sum")
    return np.asarray(psf / psf.sum())
