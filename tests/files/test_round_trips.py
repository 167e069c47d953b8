"""Files in random layouts from other programs' writers: each is read rightly, and written back whole."""

import csv
import io

import numpy as np
import ome_types
import openpyxl
import pandas as pd
import pytest

from image_support import PLACE, as_geotiff, as_tiff, in_gdal, reopened, result_of
from rgcv_framework import InputError
from rgcv_framework.files import images, tables

NAMES = ["time", "level", "Größe", "depth_m", "T2"]
NOTES = ["Station 12 of the lake", 'A 5" probe, at 2 m', "Gain: 5", "Exported 2024-01-31", "See the manual."]


def pick(rng, *options):
    return options[rng.integers(len(options))]


def random_frame(rng):
    count = rng.integers(6, 30)
    columns = {
        name: np.round(rng.normal(0, 10.0 ** rng.integers(0, 5), count), pick(rng, 0, 2, 3, 6))
        for name in rng.permutation(NAMES)[: rng.integers(2, 6)]
    }
    frame = pd.DataFrame(columns)
    return frame.mask((rng.random(frame.shape) < pick(rng, 0, 0.1)) & (np.arange(frame.shape[1]) > 0))


def by_numpy(rng, frame, notes):
    buffer, delimiter = io.BytesIO(), pick(rng, " ", "\t", ",", ", ", ";", "   ")
    header = "\n".join([*notes, pick(rng, " ", ", ", delimiter).join(frame.columns)])
    format, comments = pick(rng, "%.18e", "%.12g", "%16.6f", "%+.6f"), pick(rng, "# ", "#")
    np.savetxt(
        buffer, frame, format, delimiter, pick(rng, "\n", "\r\n"), header, comments=comments, encoding="utf-8"
    )
    return buffer.getvalue()


def by_pandas(rng, frame, notes):
    separator, decimal = pick(rng, ",.", ";,", ";.", "\t.", "\t,", "|.", " .", " ,")
    text = frame.to_csv(
        sep=separator,
        decimal=decimal,
        na_rep=pick(rng, "", "NA", "NaN", "***"),
        quoting=pick(rng, csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC),
        lineterminator=pick(rng, "\n", "\r\n"),
        **pick(rng, {"index": False}, {"index_label": "row"}, {"index_label": False}),
    )
    text = pick(
        rng,
        text,
        text,
        frame.to_string(index=False, float_format="{:.6f}".format, na_rep=pick(rng, "", "NaN")),
    )
    mark = pick(rng, "# ", "")
    return ("".join(f"{mark}{note}\n" for note in notes) + text).encode(
        pick(rng, "utf-8", "utf-8-sig", "utf-16", "cp1252")
    )


def by_openpyxl(rng, frame, notes):
    book, buffer, margin = openpyxl.Workbook(), io.BytesIO(), [None] * rng.integers(3)
    for row in [
        *([note] for note in notes),
        *[[]] * rng.integers(2),
        list(frame.columns),
        *frame.to_numpy().tolist(),
    ]:
        book.active.append(margin + [None if cell != cell else cell for cell in row])
    book.save(buffer)
    return buffer.getvalue()


@pytest.mark.parametrize("writer", [by_numpy, by_pandas, by_openpyxl])
def test_tables(read, writer):
    count, refusals = 25 if writer is by_openpyxl else 100, []
    for seed in range(count):
        rng = np.random.default_rng(seed)
        frame, notes = random_frame(rng), list(rng.permutation(NOTES)[: rng.integers(4)])
        content, wanted = writer(rng, frame, notes), pick(rng, [], list(frame.columns[:2]))
        try:
            table = read(content, wanted)
            found = [table.numbers(table.find(name)) for name in frame]
        except InputError as error:
            refusals.append(str(error))
            continue
        np.testing.assert_allclose(found, frame.T, rtol=1e-11, err_msg=f"seed {seed}")
        fit, suffix = rng.normal(size=len(frame)), pick(rng, *[".csv", ".tsv", ".txt"] * 3, ".xlsx")
        result = tables.encode(table, {"fit": fit}, suffix, seal=True)
        again = read(result, wanted)
        found = [again.numbers(again.find(name)) for name in [*frame, "fit"]]
        np.testing.assert_allclose(found, [*frame.T.to_numpy(), fit], rtol=1e-11, err_msg=f"seed {seed}")
        assert tables.is_result(result), seed
    assert all("line " in cause for cause in refusals), refusals
    assert len(refusals) <= 0.05 * count, refusals


def random_tiff(rng):
    kind = pick(rng, "imagej", "ome", "shaped", "plain")
    dtype = pick(rng, "uint8", "uint16", "float32", *["int16", "int32", "float64"] * (kind != "imagej"))
    axes = pick(rng, "", "Z", "T", "C", "ZC", "TZC", *["CZ", "ZT"] * (kind != "imagej"))[
        : 1 if kind == "plain" else 3
    ]
    colours = pick(rng, "YX", "YX", "YXS", "YXS" if kind == "imagej" else "SYX") if dtype == "uint8" else "YX"
    shape = [{"Y": 16, "X": 32, "S": 3}.get(axis, rng.integers(2, 4)) for axis in axes + colours]
    samples = rng.integers(0, 200, shape).astype(dtype)
    metadata = {"axes": axes + colours} | {
        "imagej": {"unit": "um", "spacing": 0.4, "Info": "by Ann"},
        "ome": {"PhysicalSizeX": 0.2, "PhysicalSizeY": 0.25, "PhysicalSizeZ": 0.4},
    }.get(kind, {"stage": [1, 2]})
    options = {
        "photometric": "rgb" if "S" in colours else "minisblack",
        "planarconfig": {"YXS": "contig", "SYX": "separate"}.get(colours),
        "compression": pick(rng, None, "zlib", "lzw", "zstd"),
        "byteorder": pick(rng, "<", ">"),
        "bigtiff": kind != "imagej" and pick(rng, False, True),
        "tile": None if kind == "imagej" else pick(rng, None, (16, 16)),
        "resolution": pick(rng, None, (5, 4), ((10, 3), (10, 7))),
        "extratags": [
            (65000, *pick(rng, ("s", 0, "note"), ("d", 2, (1.5, 2)), ("I", 1, 64)), pick(rng, True, False))
        ],
        "metadata": None if kind == "plain" else metadata,
    }
    return as_tiff(samples, imagej=kind == "imagej", ome=kind == "ome", **options), samples


def test_tiffs_from_tifffile():
    for seed in range(100):
        rng = np.random.default_rng(seed)
        (data, samples), dtype = random_tiff(rng), pick(rng, None, "float32")
        np.testing.assert_array_equal(images.decode(data).values(), samples, err_msg=f"seed {seed}")
        picture = result_of(data, change=lambda values: values + 1, dtype=dtype)
        old, new = reopened(data), reopened(result := images.encode(picture))
        np.testing.assert_array_equal(
            new.asarray(), (samples + 1).astype(dtype or samples.dtype), strict=True
        )
        assert (new.series[0].kind, new.series[0].axes) == (old.series[0].kind, old.series[0].axes), seed
        assert (new.imagej_metadata, new.shaped_metadata) == (old.imagej_metadata, old.shaped_metadata), seed
        assert new.pages[0].resolution == old.pages[0].resolution, seed
        assert (
            new.pages[0].tags.valueof(65000) == old.pages[0].tags[65000].value
            or "65000" in picture.dropped[0]
        )
        if old.is_ome:
            before, after = (ome_types.from_xml(file.ome_metadata).images[0].pixels for file in (old, new))
            others = {"type", "significant_bits", "tiff_data_blocks"}
            assert after.model_dump(exclude=others) == before.model_dump(exclude=others), seed
            assert after.type.numpy_dtype == new.asarray().dtype, seed
        with in_gdal(data) as before, in_gdal(result) as after:
            np.testing.assert_array_equal(after.read(), before.read() + 1, err_msg=f"seed {seed}")


def test_geotiffs_from_gdal():
    for seed in range(80):
        rng = np.random.default_rng(seed)
        dtype, count = (
            pick(rng, "uint8", "uint16", "int16", "int32", "float32", "float64"),
            rng.integers(1, 6),
        )
        limits = np.finfo(dtype) if "float" in dtype else np.iinfo(dtype)
        nodata, gaps = pick(rng, None, 0, float(limits.min), float(limits.max)), rng.random((32, 48)) < 0.2
        masked = nodata is None and pick(rng, True, False)
        bands = rng.integers(1, 200, (count, 32, 48)).astype(dtype)
        if nodata is not None:
            bands[:, gaps] = nodata

        def prepare(raster, count=count, masked=masked, gaps=gaps, levels=pick(rng, [], [2])):  # noqa: B008
            raster.scales, raster.descriptions = [0.1] * count, [f"band {i}" for i in range(count)]
            if masked:
                raster.write_mask(~gaps)
            raster.build_overviews(levels)

        layout = pick(
            rng,
            {},
            {"tiled": True, "blockxsize": 16, "blockysize": 16},
            {"bigtiff": "yes"},
            {"endianness": "big"},
        )
        # Older GDALs garble big-endian floats with their own predictor.
        predictor = 3 if "float" in dtype and "endianness" not in layout else 1 if "float" in dtype else 2
        layout |= pick(rng, {}, {"compress": "lzw", "predictor": predictor}, {"compress": "deflate"})
        layout |= {"interleave": pick(rng, "band", "pixel"), "photometric": "minisblack"}
        data = as_geotiff(bands, prepare, nodata=nodata, **layout)
        picture = result_of(data, change=lambda values: values + 1, dtype=pick(rng, None, "float32"))
        with in_gdal(data) as before, in_gdal(images.encode(picture)) as after:
            old, new = before.read(masked=True), after.read(masked=True)
            assert np.ma.getmaskarray(new).tolist() == np.ma.getmaskarray(old).tolist(), seed
            np.testing.assert_array_equal(new.compressed(), old.compressed() + 1, err_msg=f"seed {seed}")
            assert (after.crs, after.transform) == (PLACE["crs"], PLACE["transform"]), seed
            assert (after.scales, after.descriptions) == (before.scales, before.descriptions), seed
            assert ("the reduced copies" in picture.dropped) == bool(before.overviews(1)), seed
