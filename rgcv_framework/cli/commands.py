"""The commands and their arguments. Each imports its work only when it runs."""

from typing import Any

import click

from .console import Program
from .options import (
    PATH,
    POSITIVE,
    denoise_options,
    force_option,
    image_arguments,
    image_options,
    job_options,
    model_options,
    prediction_options,
    reading_options,
    reuse_options,
    table_options,
)


@click.group("rgcv", cls=Program, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="rgcv-framework", prog_name="rgcv")
def main() -> None:
    """Smooth an image or a table by the right amount, and learn how far to trust the choice."""


@main.command()
@image_arguments("denoised")
@job_options
@image_options
@denoise_options
def denoise(**arguments: Any) -> int:
    """Remove the noise from images.

    Each IMAGE is a PNG, TIFF, JPEG, .npy, FITS or NIfTI file, or a folder of them. The result keeps the file's
    metadata, and its type if that holds the fit. An interrupted run on several images resumes where it stopped.
    """
    from . import image_jobs

    return image_jobs.denoise(**arguments)


@main.command()
@click.argument("paths", nargs=-1, required=True, type=PATH, metavar="FRAMES...")
@click.option("-o", "--output", required=True, type=PATH, help="The settings file to write.")
@force_option
@reading_options
def calibrate(**arguments: Any) -> None:
    """Measure the noise from repeated exposures of one scene.

    FRAMES are two or more images, or one time-lapse. `rgcv denoise --use` takes the result.
    """
    from . import calibration

    calibration.calibrate(**arguments)


@main.command()
@image_arguments("deconvolved")
@click.option("--psf", type=PATH, metavar="FILE", help="The point-spread function: an image, .npy or .txt.")
@click.option("--psf-sigma", metavar="S", help="The sd of a Gaussian blur in pixels, or one per axis: 3,1,1.")
@click.option("--na", type=POSITIVE, metavar="NA", help="The objective's numerical aperture.")
@click.option(
    "--wavelength", metavar="NM", help="With --na: the emitted light's, or one per channel: 460,520."
)
@click.option(
    "--microscope",
    type=click.Choice(["widefield", "confocal"]),
    default="widefield",
    help="With --na; by default widefield.",
)
@click.option("--spacing", metavar="NM", help="With --na: the pixel's side, or Z,Y,X. By default the file's.")
@job_options
@image_options
@reuse_options
def deconvolve(**arguments: Any) -> int:
    """Undo a known blur, without amplifying the noise.

    Each IMAGE is a file or a folder, as for `rgcv denoise`.
    """
    from . import image_jobs

    return image_jobs.deconvolve(**arguments)


@main.command()
@click.argument("path", type=PATH, metavar="TABLE")
@click.option("-x", multiple=True, metavar="COLUMN", help="The positions. Two or three make a surface.")
@click.option(
    "-y", multiple=True, metavar="COLUMN", help="The values to smooth. Repeat it for several curves."
)
@click.option("--shared", is_flag=True, help="Choose one h for all the -y columns.")
@model_options
@table_options
@job_options
def smooth(**arguments: Any) -> None:
    """Fit a curve or a surface to a table.

    TABLE is delimited text or .xlsx, and a COLUMN is a name or a number. The output is the same table with
    the columns fit, fit_low and fit_high added; with several -y, NAME_fit and so on for each.
    """
    from . import table_jobs

    table_jobs.smooth(**arguments)


@main.command()
@click.argument("path", type=PATH, metavar="TABLE")
@click.option("--formula", metavar="TEXT", help="The model, such as 'y ~ dose + s(age) + re(subject)'.")
@click.option("-y", metavar="COLUMN", help="The response, if there is no formula.")
@click.option("-x", multiple=True, metavar="COLUMN", help="A predictor. Repeatable; by default all others.")
@click.option("--linear", multiple=True, metavar="COLUMN", help="A predictor that enters as a straight line.")
@click.option("--categorical", multiple=True, metavar="COLUMN", help="A predictor whose numbers are labels.")
@click.option(
    "--term-family",
    type=(str, str),
    multiple=True,
    metavar="COLUMN NAME",
    help="A curve family for one predictor; the others stay splines.",
)
@model_options
@table_options
@job_options
def additive(**arguments: Any) -> None:
    """Fit one smooth effect for each predictor in a table, or the terms of a formula.

    Columns of text are categories. The output is the same table with the fit, its band and each
    term's effect added.
    """
    from . import table_jobs

    table_jobs.additive(**arguments)


@main.command()
@click.argument("model_path", type=PATH, metavar="FILE")
@click.argument("path", type=PATH, metavar="TABLE")
@prediction_options
def predict(**arguments: Any) -> None:
    """Apply a saved model to the rows of a table.

    FILE comes from --save, or from Python. The output is the same table with fit, fit_low and fit_high added.
    """
    from . import predicting

    predicting.predict(**arguments)


@main.command()
@click.option("--check", is_flag=True, help="Test each one against its contract; exit 1 if any fails.")
def plugins(check: bool) -> int:
    """List the families, criteria, noise models and terms, with their packages and any faults."""
    from . import listing

    return listing.list_plugins(check)
