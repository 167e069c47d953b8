"""Helpers shared by the tests of image files."""

import io
import warnings
from contextlib import contextmanager

import numpy as np
import rasterio
import tifffile
from PIL import Image

from rgcv_framework.files import images

PLACE = {"crs": "EPSG:32632", "transform": rasterio.Affine(30, 0, 400_000, 0, -30, 5_200_000)}


def noise(*shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(0, 256, shape).astype(dtype)


def as_tiff(array, **options):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, array, **options)
    return buffer.getvalue()


def with_pillow(image, format, **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def result_of(data, format=None, change=lambda values: values, dtype=None, name=""):
    """The picture that is written for this file, had the fit made this change."""
    picture = images.decode(data, name=name)
    changed = (picture.as_type(dtype) if dtype else picture).with_values(
        change(picture.values().astype(float))
    )
    return images.convert(changed, format or picture.format)


def rewritten(*arguments, **options):
    return images.encode(result_of(*arguments, **options))


def reopened(data):
    return tifffile.TiffFile(io.BytesIO(data))


def opened(data):
    return Image.open(io.BytesIO(data))


def as_geotiff(bands, prepare=lambda raster: None, **options):
    count, height, width = bands.shape
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True), rasterio.MemoryFile() as file:
        with file.open("GTiff", width, height, count, dtype=bands.dtype, **PLACE, **options) as raster:
            raster.write(bands)
            prepare(raster)
        return file.read()


@contextmanager
def in_gdal(data):
    with warnings.catch_warnings(action="ignore"), rasterio.MemoryFile(data) as file, file.open() as raster:
        yield raster
