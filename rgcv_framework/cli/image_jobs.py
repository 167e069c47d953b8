"""`rgcv denoise` and `rgcv deconvolve`: from the arguments to jobs."""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

import rgcv_framework as rgcv

from ..contracts.errors import InputError
from ..files import images as image_files
from ..files.disk import check_targets, read_bytes
from ..files.images import sidecars
from ..files.ownership import check_results, check_writable
from ..saved import MOST_BYTES
from ..settings import decoded
from . import blurs, console, targets
from .batch import run_batch
from .compiling import announcing_compilation
from .image_fits import ImageTask, deconvolve_keywords
from .image_output import Output
from .processing import Job
from .targets import Item
from .tuning import Tuning


def denoise(scheduler: str | None, **options: Any) -> int:
    if scheduler is None:
        options["tuning"].keywords("patch")  # a wrong name needs no image to show
    return _run("denoised", [], cache(partial(_fault_in, options["tuning"])), scheduler=scheduler, **options)


def deconvolve(
    psf: Path | None,
    psf_sigma: str | None,
    na: float | None,
    wavelength: str | None,
    microscope: str,
    spacing: str | None,
    **options: Any,
) -> int:
    ways = sum(way is not None for way in (psf, psf_sigma, na))
    if ways > 1 or not (ways or options["use"]) or (na is None) != (wavelength is None):
        raise InputError(
            "say what the blur is with one of --psf FILE, --psf-sigma S, or --na NA --wavelength NM"
        )
    blur: blurs.Blur = blurs.Saved()
    if psf:
        with console.naming(psf):
            blur = blurs.Measured.read(psf)
    elif psf_sigma is not None:
        blur = blurs.Gaussian(blurs.numbers(psf_sigma, "--psf-sigma"))
    elif na and wavelength:
        steps = None if spacing is None else blurs.numbers(spacing, "--spacing")
        blur = blurs.Optics(microscope, na, blurs.numbers(wavelength, "--wavelength"), steps)
    deconvolve_keywords(options["tuning"])
    return _run("deconvolved", [psf] if psf else [], lambda: None, maps=False, blur=blur, **options)


@announcing_compilation()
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
    max_pixels: int,
    dtype: str,
    fill: bool,
    **options: Any,
) -> int:
    if use:
        inputs = [*inputs, use]
        with console.naming(use):
            options["use"] = read_bytes(use, MOST_BYTES)
        decoded(options["use"], str(use))
    task, command = ImageTask(**options), console.command_line() if report else None

    def make_job(item: Item) -> Job:
        return Job(
            name=item.source.name,
            data=image_files.load(item.source, max_pixels),
            sidecars=sidecars.read(item.source),
            task=task,
            output=Output(image_files.suffix_of(item.target), dtype, may_be_tiff=item.tiff is not None),
            fill=fill,
            maps=image_files.suffix_of(item.maps[0]) if item.maps else None,
            save=item.saved is not None,
            max_pixels=max_pixels,
            command=command,
        )

    if len(images) == 1 and not images[0].is_dir():
        item = targets.single(images[0], output, ending, dtype, report)
        item = item._replace(has_maps=maps, saved=save)
        check_targets(inputs, item.possible)
        if scheduler is None:
            _run_one(item, make_job, as_json, force, max_pixels)
            return 0
        items, report = [item], None
    elif save:
        raise InputError("--save takes the settings of one image; pass them to the others with --use")
    else:
        items = targets.several(images, output, ending, dtype, report, max_pixels)
        items = [item._replace(has_maps=maps) for item in items]
    check_targets(inputs, [path for item in items for path in item.possible])
    targets.check(items, force, max_pixels)
    if report:
        check_results([item.source for item in items], [report], force)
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


def _run_one(
    item: Item, make_job: Callable[[Item], Job], as_json: bool, force: bool, max_pixels: int
) -> None:
    targets.check([item], force, max_pixels)
    for path in () if force else item.planned:
        check_writable(path)
    with console.naming(item.source):
        product = replace(make_job(item), progress=sys.stderr.isatty()).run()
    target, remarks = item.write(product, force, max_pixels)
    console.announce(product.summary, product.notes, remarks, [target, *item.planned[1:]], as_json)


def _fault_in(tuning: Tuning) -> str | None:
    """The error that these options meet even on a blank image."""
    try:
        rgcv.denoise(np.zeros((32, 32)), **tuning.keywords("patch"))
    except Exception as error:
        return console.explain(error)
    return None
