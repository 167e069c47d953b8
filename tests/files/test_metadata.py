"""What a file says besides its pixels is kept, or its loss is reported."""

import io
import json
import struct

import numpy as np
import ome_types
import pytest
import tifffile
from PIL import Image, PngImagePlugin

from image_support import as_tiff, noise, opened, reopened, result_of, rewritten, with_pillow
from rgcv_framework import InputError
from rgcv_framework.files import images

FEI = "[User]\r\nDate=1\r\n[Scan]\r\nPixelWidth=2.5e-009\r\nPixelHeight=2.5e-009\r\n"
ZEISS = "0\r\nAP_IMAGE_PIXEL_SIZE\r\nImage Pixel Size = 2.5 nm\r\n"
RAMP = np.tile(np.arange(256, dtype=np.uint16) * 257, (3, 1))
UUIDS = {name: f"urn:uuid:00000000-0000-4000-8000-00000000000{i}" for i, name in enumerate("ab")}


def ome_xml(*images, root=""):
    """Each image is its sizes, and the (file, page, channel, slice) of each plane."""
    parts = []
    for number, ((channels, slices), planes) in enumerate(images):
        parts.append(
            f'<Image ID="Image:{number}" Name="place {number}"><Pixels ID="Pixels:{number}" DimensionOrder="XYZCT" '
            f'Type="uint16" SizeX="9" SizeY="8" SizeC="{channels}" SizeZ="{slices}" SizeT="1" PhysicalSizeX="0.25">'
        )
        parts += [f'<Channel ID="Channel:{number}:{c}" Name="dye {c}"/>' for c in range(channels)]
        parts += [
            f'<TiffData IFD="{page}" FirstC="{c}" FirstZ="{z}" PlaneCount="1">'
            f'<UUID FileName="{file}.ome.tif">{UUIDS[file]}</UUID></TiffData>'
            for file, page, c, z in planes
        ]
        parts += [f'<Plane TheC="{c}" TheZ="{z}" TheT="0" DeltaT="{10 * c + z}"/>' for _, _, c, z in planes]
        parts.append("</Pixels></Image>")
    return f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" {root}>{"".join(parts)}</OME>'


def with_xml(planes, xml):
    return as_tiff(planes, description=xml, metadata=None, photometric="minisblack")


@pytest.mark.parametrize("root", [f'UUID="{UUIDS["b"]}"', ""], ids=["by uuid", "by name"])
@pytest.mark.parametrize("split", ["channels", "places"])
def test_one_file_of_an_ome_set_becomes_whole(root, split):
    planes = noise(3, 8, 9, dtype=np.uint16)
    if split == "channels":
        xml = ome_xml(((2, 3), [(f, 2 - z, c, z) for c, f in enumerate("ab") for z in range(3)]), root=root)
    else:
        xml = ome_xml(*[((1, 3), [(file, 2 - z, 0, z) for z in range(3)]) for file in "ab"], root=root)
    result = reopened(rewritten(with_xml(planes, xml), name="b.ome.tif", dtype="float32"))
    np.testing.assert_array_equal(result.asarray(), planes[::-1])
    assert "UUID" not in result.ome_metadata
    (image,) = ome_types.from_xml(result.ome_metadata).images
    pixels, is_channel = image.pixels, split == "channels"
    assert (result.series[0].axes, pixels.size_c, pixels.physical_size_x, pixels.type.value) == (
        "ZYX",
        1,
        0.25,
        "float",
    )
    assert (image.name, [c.name for c in pixels.channels]) == (
        f"place {1 - is_channel}",
        [f"dye {is_channel:d}"],
    )
    assert [(plane.the_c, plane.delta_t) for plane in pixels.planes] == [
        (0, 10 * is_channel + z) for z in range(3)
    ]


@pytest.mark.parametrize(
    "xml",
    [
        ome_xml().replace("</OME>", '<BinaryOnly MetadataFile="a.companion.ome" UUID="urn:uuid:1"/></OME>'),
        ome_xml(((2, 2), [("a", 0, 1, 1), ("b", 0, 0, 0), ("b", 1, 0, 1), ("b", 2, 1, 0)])),
    ],
    ids=["metadata elsewhere", "part of a stack"],
)
def test_a_file_that_cannot_stand_alone_is_refused(xml):
    with pytest.raises(InputError, match=r"set of OME files.*bfconvert"):
        images.decode(with_xml(noise(3, 8, 9, dtype=np.uint16), xml), name="b.ome.tif")


def micro_manager_file(planes, places):
    """Micro-Manager 1.4 puts its summary, and the offset of a map of the pages, after the TIFF header."""
    xml = ome_xml(
        ((2, 3), [("a", page, c, z) for page, (c, z) in enumerate(places)]), root=f'UUID="{UUIDS["a"]}"'
    )
    summary = {"MicroManagerVersion": "1.4.23", "Frames": 1, "Slices": 3, "Channels": 2, "Positions": 1}
    text = json.dumps(summary | {"SlicesFirst": False, "TimeFirst": False}).encode().ljust(200)
    buffer = io.BytesIO()
    with tifffile.TiffWriter(buffer) as writer:
        writer.filehandle.write(bytes(32) + text)
        for page, plane in enumerate(planes):
            tags = [(51123, "s", 0, json.dumps({"ElapsedTime-ms": page}), True)]
            writer.write(plane, description=None if page else xml, metadata=None, extratags=tags)
    offsets = [page.offset for page in reopened(buffer.getvalue()).pages]
    end = buffer.seek(0, 2)
    buffer.write(struct.pack("<II", 3453623, len(places)))
    for (c, z), offset in zip(places, offsets, strict=True):
        buffer.write(struct.pack("<5I", c, z, 0, 0, offset))
    buffer.seek(8)
    buffer.write(struct.pack("<8I", 54773648, end, 483765892, 0, 99384722, 0, 2355492, len(text)))
    return buffer.getvalue()


def test_micro_managers_planes_stay_in_place_with_their_own_tags():
    planes, places = noise(6, 8, 9, dtype=np.uint16), [(c, z) for z in range(3) for c in range(2)]
    data = micro_manager_file(planes, places)
    assert reopened(data).series[0].kind == "mmstack"
    result = reopened(rewritten(data)).series[0]
    assert result.axes == "CZYX"
    for page, (c, z) in enumerate(places):
        np.testing.assert_array_equal(result.asarray()[c, z], planes[page])
        assert result[3 * c + z].aspage().tags[51123].value == {"ElapsedTime-ms": page}


@pytest.mark.parametrize(
    "options",
    [
        {"extratags": [(34682, "s", 0, FEI, True)], "resolution": (72, 72)},
        {"extratags": [(34118, "s", 0, ZEISS, True)]},
        {"imagej": True, "resolution": (0.4, 0.4), "metadata": {"unit": "nm"}},
        {"ome": True, "metadata": {f"PhysicalSize{axis}": 0.0025 for axis in "XY"}},
    ],
    ids=["FEI", "Zeiss", "ImageJ", "OME"],
)
def test_the_pixel_size_survives_or_is_reported(options):
    data = as_tiff(noise(8, 9), **options)
    old, new = reopened(data), reopened(rewritten(data, dtype="float32"))
    for name in ("fei_metadata", "sem_metadata", "imagej_metadata"):
        assert getattr(new, name) == getattr(old, name)
    assert 0.0254 / opened(rewritten(data, "PNG")).info["dpi"][0] == pytest.approx(2.5e-9, rel=1e-3)
    assert "the pixel size" in result_of(data, "JPEG").dropped


def test_unknown_tags_are_copied_unless_they_may_point_into_the_file():
    tags = [(33723, "I", 2, b"\x1c\x02\x05\0\x03abc", True), (65000, "2I", 2, (1, 2, 3, 4), True)]
    tags += [(65001, "d", 1, 2.5, True), (65002, "s", 0, "Größe".encode(), True), (65003, "I", 1, 128, True)]
    data = as_tiff(noise(8, 9), extratags=tags, software="Scope 3", byteorder=">")
    old, new = reopened(data).pages[0].tags, reopened(rewritten(data)).pages[0].tags
    for code in (305, 33723, 65000, 65001, 65002):
        assert (new[code].value, new[code].count) == (old[code].value, old[code].count)
    assert 65003 not in new
    assert result_of(data).dropped == ("the TIFF tag 65003",)
    assert "IPTC" in result_of(data, "PNG").dropped


def test_each_page_keeps_its_description():
    buffer = io.BytesIO()
    with tifffile.TiffWriter(buffer) as writer:
        for page, plane in enumerate(noise(5, 8, 9)):
            writer.write(plane, description=f"at {page} mm", metadata=None)
    result = reopened(rewritten(buffer.getvalue()))
    assert [page.description for page in result.pages] == [f"at {page} mm" for page in range(5)]
    np.testing.assert_array_equal(result.asarray(), noise(5, 8, 9))


@pytest.mark.parametrize("dtype", [None, "float32"])
@pytest.mark.parametrize("stored", [np.uint8, np.uint16])
def test_imagej_keeps_its_lookup_table_and_its_planes_in_one_block(stored, dtype):
    green = RAMP * np.array([[0], [1], [0]], np.uint16)
    table = (
        {"colormap": green} if stored == np.uint8 else {"extratags": [(320, "H", 768, green.ravel(), True)]}
    )
    result = reopened(rewritten(as_tiff(noise(5, 8, 9, dtype=stored), imagej=True, **table), dtype=dtype))
    np.testing.assert_array_equal(result.pages[0].colormap, green)
    np.testing.assert_array_equal(result.asarray(), noise(5, 8, 9))
    assert set(np.diff([page.dataoffsets[0] for page in result.pages])) == {result.pages[0].nbytes}


@pytest.mark.parametrize("format", ["TIFF", "PNG"])
@pytest.mark.parametrize("top", [20, 256])
def test_greys_with_marker_colours_stay_intensities(format, top):
    marked = RAMP.copy()
    marked[:, [0, 1, 2, 3, 255]] = 65535 * np.array([[0, 0, 1], [1, 0, 0], [0, 1, 0], [1, 1, 0], [1, 0, 0]]).T
    image = Image.fromarray((noise(30, 30, dtype=int) % top).astype(np.uint8))
    image.putpalette((marked.T // 257).astype(np.uint8).tobytes())
    result = opened(rewritten(with_pillow(image, format)))
    assert (result.mode, result.getpalette(), result.tobytes()) == ("P", image.getpalette(), image.tobytes())


@pytest.mark.parametrize("format", ["TIFF", "PNG"])
@pytest.mark.parametrize("contrast", [1, 0.05])
def test_a_photographs_palette_becomes_colours(format, contrast):
    image = Image.fromarray((100 + contrast * (noise(40, 40, 3) // 2)).astype(np.uint8)).quantize(64)
    np.testing.assert_allclose(opened(rewritten(with_pillow(image, format))), image.convert("RGB"), atol=1)


def test_an_inverting_table_changes_no_value():
    data = as_tiff(noise(8, 9), photometric="miniswhite")
    result = reopened(rewritten(data, change=lambda values: values / 2, dtype="float32"))
    np.testing.assert_array_equal(result.asarray(), noise(8, 9) / 2)
    assert result.pages[0].photometric == tifffile.PHOTOMETRIC.MINISWHITE


def test_png_chunks_are_copied_if_they_say_that_is_safe():
    info = PngImagePlugin.PngInfo()
    (
        info.add_text("Author", "Zoë"),
        info.add_text("Stage", "x=3"),
        info.add(b"prIv", b"1"),
        info.add(b"prIV", b"2"),
    )
    data = with_pillow(Image.fromarray(noise(8, 9)), "PNG", pnginfo=info)
    result = opened(rewritten(data))
    assert (result.text, result.private_chunks) == ({"Author": "Zoë", "Stage": "x=3"}, [(b"prIv", b"1")])
    assert result_of(data).dropped == ("the PNG chunk prIV",)
    assert reopened(rewritten(data, "TIFF")).pages[0].tags["Artist"].value == "Zoë"
    assert opened(rewritten(rewritten(data, "JPEG"), "PNG")).text["Author"] == "Zoë"
    assert "the text 'Stage'" in result_of(data, "TIFF").dropped


def test_jpeg_segments_are_copied():
    iptc = b"Photoshop 3.0\08BIM\x04\x04\0\0\0\0\0\x08\x1c\x02\x05\0\x03abc"
    extra = b"\xff\xed" + (len(iptc) + 2).to_bytes(2) + iptc
    data = with_pillow(Image.fromarray(noise(8, 9)), "JPEG", extra=extra, comment="Adobe", xmp=b"<x/>")
    assert sorted(opened(rewritten(data)).applist) == sorted(opened(data).applist)
    assert set(result_of(data, "TIFF").dropped) == {"IPTC", "XMP", "the comment"}


@pytest.mark.parametrize("format", ["PNG", "JPEG"])
@pytest.mark.parametrize("block", [b"garbage!", b"II*\0\xff\xff\xff\x7f", b"MM\0*\0\0\0\x08\0\x05\x01"])
@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_malformed_exif_does_not_cost_the_pixels(format, block):
    data = with_pillow(Image.fromarray(np.full((8, 9), 7, np.uint8)), format, exif=b"Exif\0\0" + block)
    assert (np.asarray(opened(rewritten(data))) == 7).all()


@pytest.mark.parametrize("ratio", [(0, 0), (0, 1), (72, 0)])
@pytest.mark.parametrize("format", ["TIFF", "PNG", "JPEG"])
def test_a_resolution_of_zero_is_none(ratio, format):
    data = as_tiff(noise(8, 9), resolution=((77, 13), (77, 13)))
    data = data.replace(struct.pack("<II", 77, 13), struct.pack("<II", *ratio))
    assert images.decode(rewritten(data, format)).dpi is None


@pytest.mark.parametrize("options", [{"imagej": True}, {}])
def test_a_stack_that_lists_only_its_first_page(options):
    data = as_tiff(noise(2, 5, 8, 9), truncate=True, metadata={"axes": "TZYX"}, **options)
    result = reopened(rewritten(data))
    assert (result.series[0].axes, len(result.pages)) == ("TZYX", 10)
    np.testing.assert_array_equal(result.asarray(), noise(2, 5, 8, 9))


def test_a_makers_stack_keeps_its_axes_without_the_makers_layout():
    data = as_tiff(
        noise(5, 8, 9), metadata=None, description="state.configPath='a'", software="SI.1", bigtiff=True
    )
    old, new = reopened(data).series[0], reopened(rewritten(data)).series[0]
    assert (old.kind, new.axes) == ("scanimage", old.axes)
    assert new.keyframe.description == old.keyframe.description
    assert result_of(data).dropped == ("the TIFF tag 305 (Software)",)
