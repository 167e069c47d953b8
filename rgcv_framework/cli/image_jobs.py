"""`rgcv denoise` and `rgcv deconvolve`: from the arguments to jobs."""

import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

import rgcv_framework as rgcv

from ..contracts.errors import InputError
from ..files import images as image_files
from ..files.disk import check_targets, read_bytes
from ..files.images import sidecars
from ..files.ownership import check_replaceable, check_writable
from ..saved import MOST_BYTES
from ..settings import decoded
from . import blurs, console, targets
from .batch import run_batch
from .image_output import Output
from .options import Settings
from .processing import Job, deconvolve_keywords
from .targets import Item


def denoise(scheduler: str | None, **options: Any) -> int:
    if scheduler is None:
        options["settings"].keywords("patch")  # a wrong name needs no image to show
    return _run(
        "denoised", [], cache(partial(_fault_in, options["settings"])), scheduler=scheduler, **options
    )


def deconvolve(
    psf: Path | None,
    psf_sigma: str | None,
    na: float | None,
    wavelength: str | None,
    microscope: str,
    spacing: str | None,
    **options: Any,
) -> int:
    blur: blurs.Blur = blurs.Saved()
    if psf:
        with console.naming(psf):
            blur = blurs.Measured.read(psf)
    elif psf_sigma is not None:
        blur = blurs.Gaussian(blurs.numbers(psf_sigma, "--psf-sigma"))
    elif na and wavelength:
        steps = None if spacing is None else blurs.numbers(spacing, "--spacing")
        blur = blurs.Optics(microscope, na, blurs.numbers(wavelength, "--wavelength"), steps)
    deconvolve_keywords(options["settings"])
    return _run("deconvolved", [psf] if psf else [], lambda: None, maps=False, blur=blur, **options)


def _run(
    ending: str,
    inputs: list[Path],
    common_fault: Callable[[], str | None],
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
        inputs = [*inputs, use]
        with console.naming(use):
            options["use"] = read_bytes(use, MOST_BYTES)
        decoded(options["use"], str(use))
    make_job, max_pixels = partial(_job, report=report, **options), options["max_pixels"]
    if len(images) == 1 and not images[0].is_dir():
        item = targets.single(images[0], output, ending, options["dtype"], report)
        item = item._replace(has_maps=maps, saved=save)
        check_targets(inputs, item.possible)
        if scheduler is None:
            _run_one(item, make_job, as_json, force, max_pixels)
            return 0
        items, report = [item], None
    elif save:
        raise InputError("--save takes the settings of one image; pass them to the others with --use")
    else:
        items = targets.several(images, output, ending, options["dtype"], report, max_pixels)
        items = [item._replace(has_maps=maps) for item in items]
    check_targets(inputs, [path for item in items for path in item.possible])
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
        common_fault=common_fault,
    )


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
