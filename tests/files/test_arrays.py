""".npy, FITS and NIfTI, written and read back by their own libraries."""

import io
import sys
from dataclasses import replace

import nibabel
import numpy as np
import pytest
from astropy.io import fits

from image_support import as_tiff, noise, reopened, result_of, rewritten
from rgcv_framework import InputError
from rgcv_framework.files import images


def as_npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def as_fits(*units, **options):
    buffer = io.BytesIO()
    fits.HDUList(list(units)).writeto(buffer, **options)
    return buffer.getvalue()


def plus_one(values):
    return values + 1


@pytest.mark.parametrize(
    ("array", "axes"),
    [
        (noise(8, 9), "YX"),
        (np.asfortranarray(noise(5, 8, 9, dtype=">f8")), "QYX"),
        (noise(8, 9, 3, dtype="i8"), "YXS"),
    ],
)
def test_npy(array, axes):
    assert images.decode(as_npy(array)).axes == axes
    result = np.load(io.BytesIO(rewritten(as_npy(array), change=lambda values: values // 2)))
    assert result.dtype.name == array.dtype.name
    np.testing.assert_array_equal(result, array // 2)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.ones(9), "rgcv smooth"),
        (np.ones((9, 9), complex), "complex"),
        (np.ones((9, 9), object), "type object"),
    ],
)
def test_an_array_that_is_no_image(array, cause):
    with pytest.raises(InputError, match=cause):
        images.decode(as_npy(array))


@pytest.mark.parametrize("stored", ["uint8", "int16", "uint16", "uint32", "float32", "scaled"])
@pytest.mark.parametrize("dtype", [None, "float32"])
def test_fits_keeps_its_header_and_units(stored, dtype):
    values = (noise(8, 9) // 2).astype("float32" if stored == "scaled" else stored)
    unit = fits.PrimaryHDU(values.copy(), fits.Header({"CDELT1": 0.25, "OBJECT": "M 31", "DATAMAX": 127}))
    if stored == "scaled":
        unit.scale("int16", bscale=0.5, bzero=-7)
    table = fits.BinTableHDU.from_columns([fits.Column("a", "E", array=[1.5])], name="STARS")
    data = as_fits(unit, fits.ImageHDU(noise(8, 9, dtype="uint16"), name="DQ"), table, checksum=True)
    result = rewritten(data, change=plus_one, dtype=dtype)
    with fits.open(io.BytesIO(result), do_not_scale_image_data=True) as units:
        assert units[0].header["BITPIX"] == (-32 if dtype else unit.header["BITPIX"])
        assert [unit.verify_checksum() for unit in units] == [1, 1, 1]
    with fits.open(io.BytesIO(result)) as units:
        np.testing.assert_array_equal(units[0].data, values + 1)
        np.testing.assert_array_equal(units["DQ"].data, noise(8, 9))
        assert (units[0].header["CDELT1"], units[0].header["OBJECT"], units["STARS"].data["a"]) == (
            0.25,
            "M 31",
            1.5,
        )
    assert result_of(data).dropped == ("DATAMAX",)
    np.testing.assert_array_equal(reopened(rewritten(data, "TIFF")).asarray(), values)


@pytest.mark.parametrize(("stored", "blank", "raw"), [("int16", -9, -9), ("uint16", 0, -32768)])
@pytest.mark.parametrize("dtype", [None, "float32"])
def test_fits_blank_is_missing_and_stays_so(stored, blank, raw, dtype):
    unit = fits.PrimaryHDU(np.where(np.eye(8), blank, 5).astype(stored), fits.Header({"BLANK": raw}))
    result = rewritten(as_fits(unit), change=plus_one, dtype=dtype)
    np.testing.assert_array_equal(
        fits.getdata(io.BytesIO(result), uint=False), np.where(np.eye(8), np.nan, 6)
    )


def test_a_compressed_fits_unit_is_not_rounded_again():
    data = as_fits(fits.PrimaryHDU(), fits.CompImageHDU(noise(8, 9, dtype="int16"), name="SCI"))
    result = rewritten(data, change=lambda values: values / 4, dtype="float32")
    np.testing.assert_array_equal(fits.getdata(io.BytesIO(result), "SCI"), noise(8, 9) / 4)


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize("scaling", [(1, 0), (0.5, 10)])
@pytest.mark.parametrize("dtype", [None, "float32"])
def test_nifti_keeps_its_header_and_values(kind, scaling, dtype):
    affine = np.array([[0, -2, 0, 9], [1.5, 0, 0, -4], [0, 0, 3, 1], [0, 0, 0, 1]])
    image = kind(noise(8, 9, 5, 2, dtype="int16"), affine)
    image.header.set_slope_inter(*scaling)
    image.header["descrip"] = "T1"
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("afni", b"<kept/>"))
    data = image.to_bytes()
    result = kind.from_bytes(rewritten(data, change=plus_one, dtype=dtype))
    np.testing.assert_array_equal(result.get_fdata(), kind.from_bytes(data).get_fdata() + 1)
    np.testing.assert_array_equal(result.affine, affine)
    assert (result.get_data_dtype(), result.header["descrip"]) == (dtype or "int16", b"T1")
    assert result.header.get_zooms() == image.header.get_zooms()
    assert result.header.extensions[0].content.startswith(b"<kept/>")
    series = reopened(rewritten(data, "TIFF")).series[0]
    assert series.axes == "TZYX"
    np.testing.assert_array_equal(series.asarray(), kind.from_bytes(data).get_fdata().T)


@pytest.mark.parametrize("format", ["NumPy", "FITS", "NIfTI"])
@pytest.mark.parametrize(
    ("shape", "axes"), [((8, 9), "YX"), ((5, 8, 9), "ZYX"), ((8, 9, 3), "YXS"), ((2, 8, 9), "TYX")]
)
def test_a_tiff_converts_with_its_record(format, shape, axes):
    history = '{"said": "it\'s this & that ", "at length": "%s"}' % ("a b " * 99)
    data = as_tiff(noise(*shape), imagej=True, metadata={"axes": axes})
    result = images.decode(images.encode(replace(result_of(data, format), history=history)))
    assert result.history.replace("\\u0027", "'").replace("\\u0026", "&") == history
    expected = {
        "NumPy": noise(*shape),
        "FITS": np.moveaxis(noise(*shape), -1, 0) if "S" in axes else noise(*shape),
    }
    transposed = noise(*shape).swapaxes(0, 1) if "S" in axes else noise(*shape).T
    np.testing.assert_array_equal(result.samples.squeeze(), expected.get(format, transposed))


@pytest.mark.parametrize("format", ["NumPy", "FITS", "NIfTI"])
def test_a_cut_or_huge_array_is_refused(format):
    data = rewritten(as_tiff(noise(80, 90)), format)
    with pytest.raises(InputError, match="incomplete"):
        images.decode(data[:5000])
    with pytest.raises(InputError, match="7,200 pixels"):
        images.decode(data, max_pixels=7000)


def test_a_missing_extra_is_named(monkeypatch):
    data = rewritten(as_tiff(noise(8, 9)), "NIfTI")
    monkeypatch.setitem(sys.modules, "nibabel", None)
    with pytest.raises(InputError, match=r"\[nifti\]"):
        images.decode(data)
