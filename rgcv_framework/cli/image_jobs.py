"""`rgcv denoise` and `rgcv deconvolve`: from the arguments to jobs."""

import math
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

import rgcv_framework as rgcv

from ..contracts.arrays import Array
from ..contracts.errors import InputError
from ..files import images as image_files
from ..files import sidecars
from ..files.disk import check_targets, read_bytes
from ..files.ownership import check_replaceable, check_writable
from ..settings import MOST_BYTES, decoded
from . import console, targets
from .batch import run_batch
from .image_output import Output
from .options import Settings
from .processing import Job
from .targets import Item


def denoise(
    images: tuple[Path, ...],
    output: str | None,
    report: Path | None,
    as_json: bool,
    force: bool,
    scheduler: str | None,
    maps: bool,
    save: Path | None,
    use: Path | None,
    **options: Any,
) -> int:
    if use:
        with console.naming(use):
            options["use"] = read_bytes(use, MOST_BYTES)
        decoded(options["use"], str(use))
    make_job, max_pixels = partial(_job, report=report, **options), options["max_pixels"]
    if scheduler is None:
        options["settings"].keywords("patch")  # a wrong name needs no image to show
    if len(images) == 1 and not images[0].is_dir():
        item = targets.single(images[0], output, "denoised", options["dtype"], report)
        item = item._replace(has_maps=maps, saved=save)
        check_targets([use] if use else [], item.possible)
        if scheduler is None:
            _run_one(item, make_job, as_json, force, max_pixels)
            return 0
        items, report = [item], None
    elif save:
        raise InputError("--save takes the settings of one image; pass them to the others with --use")
    else:
        items = targets.several(images, output, options["dtype"], report, max_pixels)
        items = [item._replace(has_maps=maps) for item in items]
    targets.check(items, force, max_pixels)
    if report:
        check_targets([item.source for item in items], [report])
        check_replaceable(report, force)
    return run_batch(
        items,
        make_job,
        index=report,
        as_json=as_json,
        force=force,
        max_pixels=max_pixels,
        scheduler=scheduler,
        common_fault=cache(partial(_fault_in, options["settings"])),
    )


def deconvolve(
    image: Path,
    psf_file: Path | None,
    psf_sigma: str | None,
    output: str | None,
    report: Path | None,
    as_json: bool,
    force: bool,
    **options: Any,
) -> None:
    item = targets.single(image, output, "deconvolved", options["dtype"], report)
    if psf_file:
        check_targets([psf_file], item.possible)
        with console.naming(psf_file):
            options["psf"] = _read_psf(psf_file)
    else:
        options["psf"] = _sigmas(psf_sigma or "")
    _run_one(item, partial(_job, report=report, **options), as_json, force, options["max_pixels"])


def _job(item: Item, report: Path | None, max_pixels: int, dtype: str, **options: Any) -> Job:
    return Job(
        name=item.source.name,
        data=image_files.load(item.source, max_pixels),
        sidecars=sidecars.read(item.source),
        output=Output(image_files.suffix_of(item.target), dtype, may_be_tiff=item.tiff is not None),
        maps=image_files.suffix_of(item.maps[0]) if item.maps else None,
        save=item.saved is not None,
        max_pixels=max_pixels,
        command=console.command_line() if report else None,
        **options,
    )


def _run_one(item: Item, make_job: Callable[..., Job], as_json: bool, force: bool, max_pixels: int) -> None:
    targets.check([item], force, max_pixels)
    for path in () if force else item.planned:
        check_writable(path)
    with console.naming(item.source):
        product = make_job(item, progress=sys.stderr.isatty()).run()
    target, remarks = item.write(product, force, max_pixels)
    console.announce(product.summary, product.notes, remarks, [target, *item.planned[1:]], as_json)


def _fault_in(settings: Settings) -> str | None:
    """The error that these settings meet even on a blank image."""
    try:
        rgcv.denoise(np.zeros((32, 32)), **settings.keywords("patch"))
    except Exception as error:
        return console.explain(error)
    return None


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
        picture = image_files.decode(image_files.load(path), name=path.name).converted("NumPy")
        psf = picture.values().astype(float)
        if "S" in picture.axes:
            psf = psf.mean(axis=picture.axes.index("S"))
    if not 0 < psf.sum() < math.inf:
        raise InputError("a point-spread function needs finite values with a positive sum")
    return np.asarray(psf / psf.sum())
