"""GeoTIFFs, written and read back by GDAL."""

import numpy as np
import pytest
import rasterio
from rasterio.rpc import RPC

from image_support import PLACE, as_geotiff, as_tiff, in_gdal, noise, result_of, rewritten
from rgcv_framework import InputError
from rgcv_framework.files import images
from rgcv_framework.files.images import sidecars

OUTSIDE = np.add.outer(np.arange(32), np.arange(48)) < 20


@pytest.mark.parametrize(
    ("dtype", "nodata", "text"),
    [
        ("float32", np.finfo("f4").min, "-3.4028234663852886e+38"),
        ("float32", np.finfo("f4").min, "-3.40282e+38"),
        ("float32", -9999.9, "-9999.9"),
        ("float32", np.nan, "nan"),
        ("float64", np.finfo("f8").min, "-1.7976931348623157e+308"),
        ("int16", 32767, "32767"),
        ("int16", -9999, "-9999.0"),
        ("uint32", 2**32 - 1, "4294967295"),
    ],
)
@pytest.mark.parametrize("written", [None, "float32", "uint16"])
def test_no_data_is_missing_and_stays_so(dtype, nodata, text, written):
    heights = np.where(OUTSIDE, nodata, noise(32, 48, dtype=dtype)).astype(dtype)
    data = as_tiff(heights, extratags=[(42113, "s", 0, text, True)])
    np.testing.assert_array_equal(np.isnan(images.decode(data).values()), OUTSIDE)
    with in_gdal(rewritten(data, change=lambda values: values + 1, dtype=written)) as raster:
        result = raster.read(1, masked=True)
    np.testing.assert_array_equal(result.mask, OUTSIDE)
    np.testing.assert_array_equal(result.compressed(), heights[~OUTSIDE] + 1)


@pytest.mark.parametrize(
    ("dtype", "nodata"), [("uint8", 0), ("uint8", 255), ("int16", 0), ("float32", 0), ("float32", -99)]
)
def test_a_fitted_value_never_becomes_no_data(dtype, nodata):
    data = as_geotiff(np.full((1, 4, 4), 7, dtype), nodata=nodata)
    with in_gdal(rewritten(data, change=lambda values: 0 * values + nodata)) as raster:
        assert raster.read_masks().all()
        np.testing.assert_allclose(raster.read(), nodata, atol=1)


def test_tiles_that_the_file_leaves_out_are_missing():
    heights = np.full((1, 32, 48), 32767, np.int16)
    heights[0, :16, :16] = 5
    data = as_geotiff(heights, nodata=32767, tiled=True, blockxsize=16, blockysize=16, sparse_ok=True)
    np.testing.assert_array_equal(np.isnan(images.decode(data).values()), heights[0] != 5)


@pytest.mark.parametrize("overviews", [[], [2, 4]])
@pytest.mark.parametrize("count", [1, 3])
def test_an_internal_mask_is_kept(count, overviews):
    def prepare(raster):
        raster.write_mask(~OUTSIDE)
        raster.build_overviews(overviews)

    data = as_geotiff(noise(count, 32, 48), prepare)
    assert np.isnan(images.decode(data).values()).sum() == count * OUTSIDE.sum()
    assert ("the reduced copies" in result_of(data).dropped) == bool(overviews)
    for dtype in (None, "float32"):
        with in_gdal(rewritten(data, dtype=dtype)) as raster:
            np.testing.assert_array_equal(raster.dataset_mask() == 0, OUTSIDE)
            np.testing.assert_array_equal(raster.read(), noise(count, 32, 48))
    with in_gdal(rewritten(data, change=np.nan_to_num)) as raster:
        assert raster.dataset_mask().all()


@pytest.mark.parametrize("dtype", [None, "uint16", "float32"])
def test_a_maps_transparent_border_is_missing(dtype):
    bands = np.concatenate([noise(3, 32, 48), [255 * ~OUTSIDE]]).astype(np.uint8)
    data = as_geotiff(bands, photometric="RGB", alpha="YES")
    np.testing.assert_array_equal(np.isnan(images.decode(data).values()).all(axis=-1), OUTSIDE)
    with in_gdal(rewritten(data, dtype=dtype)) as raster:
        np.testing.assert_array_equal(raster.dataset_mask() == 0, OUTSIDE)


def test_scale_offset_and_sensor_model_are_kept_but_old_statistics_are_not():
    terms = dict.fromkeys(
        [f"{axis}_{part}_coeff" for axis in ("line", "samp") for part in ("num", "den")], [1.0] * 20
    )
    sizes = {
        f"{axis}_{part}": 2.0
        for axis in ("height", "lat", "long", "line", "samp")
        for part in ("off", "scale")
    }

    def prepare(raster):
        raster.scales, raster.offsets, raster.units, raster.rpcs = [0.1], [-5], ["m"], RPC(**terms, **sizes)
        raster.update_tags(1, STATISTICS_MEAN=7, source="lidar")

    data = as_geotiff(noise(1, 32, 48, dtype=np.int16), prepare)
    with in_gdal(rewritten(data, dtype="float32")) as raster:
        assert (raster.scales, raster.offsets, raster.units) == ((0.1,), (-5,), ("m",))
        assert (raster.crs, raster.transform, raster.rpcs.lat_off) == (PLACE["crs"], PLACE["transform"], 2)
        assert raster.tags(1) == {"source": "lidar"}
    assert result_of(data).dropped == ("the bands' statistics",)


def test_gaps_survive_a_conversion_or_stop_it():
    data = as_geotiff(np.where(OUTSIDE, 0, 9).astype(np.uint8)[None], nodata=0)
    for format in ("NumPy", "FITS"):
        np.testing.assert_array_equal(np.isnan(images.decode(rewritten(data, format)).values()), OUTSIDE)
    with pytest.raises(InputError, match="--fill"):
        rewritten(data, "PNG")
    assert "the georeferencing" in result_of(data, "PNG", np.nan_to_num).dropped


def test_the_lowest_float_is_no_data_even_if_the_file_does_not_say():
    heights = np.where(OUTSIDE, np.finfo("f4").min, 5).astype(np.float32)
    np.testing.assert_array_equal(np.isnan(images.decode(as_tiff(heights)).values()), OUTSIDE)


@pytest.mark.parametrize("kind", ["mask", "no-data"])
def test_gaps_that_are_stated_beside_the_file_move_into_it(tmp_path, kind):
    path = tmp_path / "a.tif"
    path.write_bytes(as_geotiff(np.where(OUTSIDE, -9999, 5).astype(np.int16)[None]))
    if kind == "mask":
        with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False), rasterio.open(path, "r+") as raster:
            raster.write_mask(~OUTSIDE)
    else:
        band = '<PAMRasterBand band="1"><NoDataValue>-9.999E+03</NoDataValue></PAMRasterBand>'
        (tmp_path / "a.tif.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>")
    picture = sidecars.applied(images.decode(path.read_bytes()), sidecars.read(path), 10**6)
    np.testing.assert_array_equal(np.isnan(picture.values()), OUTSIDE)
    with rasterio.open(path) as before, in_gdal(images.encode(picture)) as after:
        np.testing.assert_array_equal(after.read_masks(), before.read_masks())
