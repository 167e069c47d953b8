import io
import struct
import zlib
from dataclasses import replace

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps

from image_support import as_tiff, noise, opened, rewritten, with_pillow
from rgcv_framework import InputError
from rgcv_framework.files import images
from support import SHARED, needs_shared

FORMATS = sorted((SHARED / "formats").glob("*"))
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


@needs_shared
@pytest.mark.parametrize("path", FORMATS, ids=lambda path: path.name)
def test_files_come_back_as_they_were(path):
    before = path.read_bytes()
    after = rewritten(before)
    if path.suffix == ".png":
        np.testing.assert_array_equal(imagecodecs.png_decode(after), imagecodecs.png_decode(before))
        assert after[24] == before[24], "bit depth"
        assert opened(after).info["gamma"] == opened(before).info["gamma"]
    elif path.suffix == ".jpg":
        old, new = opened(before), opened(after)
        assert (new.mode, new.size, new.info["dpi"]) == (old.mode, old.size, old.info["dpi"])
        assert new.info["exif"] == old.info["exif"]
        assert np.std(np.asarray(new, float) - np.asarray(old)) < 1.2
    else:
        old, new = tifffile.TiffFile(io.BytesIO(before)), tifffile.TiffFile(io.BytesIO(after))
        if "palette" in path.name:
            colours = np.asarray(opened(before).convert("RGB"), float)
            np.testing.assert_allclose(new.asarray(), colours, atol=1)
        else:
            np.testing.assert_array_equal(new.asarray(), old.asarray(), strict=True)
            assert new.series[0].axes == old.series[0].axes
            assert new.pages[0].photometric == old.pages[0].photometric
        for name in ("bitspersample", "resolution", "iccprofile"):
            assert getattr(new.pages[0], name) == getattr(old.pages[0], name)
        np.testing.assert_equal(new.imagej_metadata, old.imagej_metadata)


@needs_shared
@pytest.mark.parametrize("path", FORMATS, ids=lambda path: path.name)
def test_a_cut_file_is_an_error_unless_no_pixel_is_lost(path):
    data = path.read_bytes()
    whole = images.decode(data).samples
    for share in (0.02, 0.3, 0.6, 0.9, 0.995):
        try:
            samples = images.decode(data[: int(share * len(data))]).samples
        except InputError:
            continue
        np.testing.assert_array_equal(samples, whole, strict=True)


@pytest.mark.parametrize("options", [{}, {"imagej": True}, {"ome": True}, {"metadata": None}])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_cut_stack_does_not_pass_for_a_shorter_one(options, compression):
    data = as_tiff(noise(6, 20, 20), compression=compression, **options)
    for length in range(8, len(data), 97):
        try:
            samples = images.decode(data[:length]).samples
        except InputError:
            continue
        np.testing.assert_array_equal(samples, noise(6, 20, 20), strict=True)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("format", ["PNG", "JPEG", "TIFF"])
def test_values_are_upright_and_the_orientation_survives(format, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    stored = np.add.outer(np.arange(16) * 3, np.arange(24) * 8).astype(np.uint8)
    data = with_pillow(Image.fromarray(stored), format, exif=exif)
    upright = ImageOps.exif_transpose(opened(with_pillow(Image.fromarray(stored), "PNG", exif=exif)))
    np.testing.assert_allclose(images.decode(data).values(), np.asarray(upright, float), atol=3)
    for target in (format, "PNG", "TIFF"):
        again = images.decode(rewritten(data, target))
        assert again.orientation == (orientation if target == format else 1)
        np.testing.assert_allclose(again.values(), np.asarray(upright, float), atol=4)


@pytest.mark.parametrize("source", ["PNG", "TIFF"])
@pytest.mark.parametrize("target", ["PNG", "TIFF"])
@pytest.mark.parametrize("count", [2, 4])
def test_alpha_is_untouched_and_values_are_rounded_and_clipped(source, target, count):
    samples = noise(9, 11, count)
    data = with_pillow(Image.fromarray(samples), source)
    result = np.asarray(opened(rewritten(data, target, lambda values: 2 * values - 100.4)))
    np.testing.assert_array_equal(result[..., -1], samples[..., -1])
    np.testing.assert_array_equal(result[..., :-1], np.clip(2.0 * samples[..., :-1] - 100, 0, 255))


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_a_transparent_colour_becomes_alpha(mode):
    image = Image.fromarray(noise(30, 30)).convert(mode)
    data = with_pillow(image, "PNG", transparency=image.getpixel((0, 0)))
    result = opened(rewritten(data, change=lambda values: values + 1))
    assert result.getchannel("A").tobytes() == opened(data).convert("RGBA").getchannel("A").tobytes()


@pytest.mark.parametrize("source", ["PNG", "JPEG", "TIFF"])
@pytest.mark.parametrize("target", ["PNG", "JPEG", "TIFF"])
def test_profile_pixel_size_and_history_survive_in_any_format(source, target):
    data = with_pillow(Image.fromarray(noise(8, 8, 3)), source, icc_profile=PROFILE, dpi=(300, 150))
    result = images.encode(replace(images.convert(images.decode(data), target), history='{"a": 1}'))
    assert opened(result).info["icc_profile"] == PROFILE
    assert [float(dpi) for dpi in opened(result).info["dpi"]] == pytest.approx([300, 150], abs=0.02)
    assert images.decode(result).history == '{"a": 1}'


@pytest.mark.parametrize("axes", ["TZCYX", "CZYX", "TYX"])
def test_ome_metadata_survive(axes):
    samples = noise(*[2, 3, 4, 8, 9][-len(axes) :], dtype=np.uint16)
    metadata = {"axes": axes, "PhysicalSizeX": 0.25, "PhysicalSizeXUnit": "µm", "Name": "Größe"}
    result = tifffile.TiffFile(
        io.BytesIO(rewritten(as_tiff(samples, ome=True, photometric=1, metadata=metadata)))
    )
    assert (result.series[0].kind, result.series[0].axes) == ("ome", axes)
    assert 'PhysicalSizeX="0.25"' in result.ome_metadata
    assert "Größe" in result.ome_metadata
    np.testing.assert_array_equal(result.asarray(), samples)


@pytest.mark.parametrize("ome", [False, True])
def test_every_image_of_a_file_is_kept(ome):
    buffer, samples = io.BytesIO(), noise(3, 5, 8, 9)
    with tifffile.TiffWriter(buffer, ome=ome) as writer:
        for image in samples:
            writer.write(image)
    result = tifffile.TiffFile(io.BytesIO(rewritten(buffer.getvalue())))
    np.testing.assert_array_equal([series.asarray() for series in result.series], samples)


@pytest.mark.parametrize(
    ("samples", "options"),
    [
        (noise(3, 8, 9), {"photometric": "minisblack"}),
        (
            noise(8, 9, 2),
            {"photometric": "minisblack", "planarconfig": "contig", "metadata": {"axes": "YXC"}},
        ),
        (noise(4, 8, 9), {"photometric": "rgb", "planarconfig": "separate"}),
        (noise(2, 8, 9, 3), {"imagej": True}),
        (noise(8, 9, 4), {"photometric": "separated"}),
        (noise(8, 9) > 99, {}),
        (noise(8, 9, dtype=np.int16) - 99, {"description": "by Ann"}),
        (noise(8, 9, dtype=np.uint16) * 16, {"bitspersample": 12}),
        (noise(8, 9, dtype=np.float16), {}),
        (noise(1, 9, dtype=np.float64) / 7, {"bigtiff": True}),
    ],
)
def test_tiff_layouts_survive(samples, options):
    data = as_tiff(samples, **options)
    old, new = tifffile.TiffFile(io.BytesIO(data)), tifffile.TiffFile(io.BytesIO(rewritten(data)))
    np.testing.assert_array_equal(new.asarray(), samples, strict=True)
    assert new.series[0].axes == old.series[0].axes
    for name in ("photometric", "bitspersample", "extrasamples", "description"):
        assert getattr(new.pages[0], name) == getattr(old.pages[0], name)


def test_a_display_lookup_table_keeps_the_intensities():
    green = np.outer([0, 257, 0], np.arange(256)).astype(np.uint16)
    result = tifffile.TiffFile(io.BytesIO(rewritten(as_tiff(noise(20, 20), imagej=True, colormap=green))))
    np.testing.assert_array_equal(result.asarray(), noise(20, 20))
    np.testing.assert_array_equal(result.pages[0].colormap, green)


def test_min_is_white_looks_the_same_as_png():
    result = rewritten(as_tiff(noise(8, 9), photometric="miniswhite"), "PNG")
    np.testing.assert_array_equal(opened(result), 255 - noise(8, 9))


def test_nodata_is_missing():
    heights = noise(8, 9, dtype=np.int16)
    heights[2, 3] = -9999
    values = images.decode(as_tiff(heights, extratags=[(42113, "s", 0, "-9999", True)])).values()
    assert np.argwhere(np.isnan(values)).tolist() == [[2, 3]]


@pytest.mark.parametrize(
    ("samples", "target", "cause"),
    [
        (noise(5, 8, 9), "PNG", "slices"),
        (noise(8, 9, dtype=np.float32), "PNG", "float32"),
        (noise(8, 9, dtype=np.uint16), "JPEG", "16-bit"),
        (noise(8, 9, dtype=np.int8), "PNG", "int8"),
        (noise(8, 9, 4), "JPEG", "transparency"),
    ],
)
def test_a_conversion_that_would_lose_something_is_refused(samples, target, cause):
    with pytest.raises(InputError, match=cause):
        images.convert(images.decode(as_tiff(samples)), target)


def test_the_pixel_limit_is_applied_to_the_header():
    header = b"IHDR" + struct.pack(">IIBBBBB", 60_000, 60_000, 8, 0, 0, 0, 0)
    data = b"\x89PNG\r\n\x1a\n\0\0\0\r" + header + struct.pack(">I", zlib.crc32(header))
    with pytest.raises(InputError, match="3,600,000,000 pixels, over the limit"):
        images.decode(data)
    for data in (as_tiff(noise(5, 20, 20)), with_pillow(Image.fromarray(noise(50, 40)), "JPEG")):
        with pytest.raises(InputError, match="2,000 pixels"):
            images.decode(data, max_pixels=1999)
