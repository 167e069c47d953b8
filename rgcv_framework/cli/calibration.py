"""`rgcv calibrate`."""

from pathlib import Path

import numpy as np

import rgcv_framework as rgcv

from ..contracts.errors import InputError
from ..files import images
from ..files.ownership import check_results, write_result
from . import console
from .frames import UNEXPLAINED, Frames


def calibrate(paths: tuple[Path, ...], output: Path, axes: str | None, max_pixels: int, force: bool) -> None:
    check_results(paths, [output], force)
    exposures, channel_axis = [], None
    for path in paths:
        with console.naming(path):
            picture = images.decode(images.load(path, max_pixels), max_pixels, path.name)
            values = picture.values()
            # The pages of a lone file can only be the exposures.
            stated = "".join(
                "T" if len(paths) == 1 and letter in UNEXPLAINED else letter for letter in picture.axes
            )
            frames = Frames.of(stated, axes, values.shape)
            exposures += [frames.arranged(values)[place] for place in next(frames.series(together=True))]
            if exposures[-1].shape != exposures[0].shape:
                raise InputError(
                    f"its shape, {exposures[-1].shape}, is not the first file's, {exposures[0].shape}"
                )
            channel_axis = frames.channel_axis
    if len(exposures) < 2:
        raise InputError("give two or more exposures of one scene: several files, or one with --axes TYX")
    noise = rgcv.calibrate(np.stack(exposures), None if channel_axis is None else channel_axis + 1)
    write_result(output, rgcv.Settings(noise=noise, channel_axis=channel_axis).encoded(), force)
    console.say(f"Noise: {noise.name}, sigma {noise.sigma:.3g}")
    for finding in noise.findings:
        console.say(finding.text)
    console.say(f"Wrote {output}; pass it to `rgcv denoise` with --use.")
