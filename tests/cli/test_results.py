"""A result file holds the fit, and takes the place of nothing but an earlier result."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import nibabel
import numpy as np
import openpyxl
import pandas as pd
import pytest
import tifffile
from astropy.io import fits
from PIL import Image, PngImagePlugin
from scipy import ndimage

import rgcv_framework as rgcv
from image_support import as_geotiff, in_gdal
from support import SHARED, needs_shared

FAST = ("--family", "tikhonov", "--replicates", 0)


@pytest.fixture
def photons(clean):
    return np.random.default_rng(0).poisson(0.3 * clean / clean.mean()).astype(np.uint16)


def fit_of(image):
    return rgcv.denoise(image, "tikhonov", replicates=0).fit


SAVERS = {
    ".png": lambda path, image: Image.fromarray(image).save(path),
    ".tif": tifffile.imwrite,
    ".ome.tif": tifffile.imwrite,
    ".npy": np.save,
    ".fits": fits.writeto,
    ".fits.gz": fits.writeto,
    ".nii.gz": lambda path, image: nibabel.save(nibabel.Nifti1Image(image.T, np.eye(4)), path),
}


def load(path):
    if path.endswith(".nii.gz"):
        return np.asarray(nibabel.load(path).dataobj).T
    return (fits.getdata if ".fits" in path else np.load if ".npy" in path else tifffile.imread)(path)


@pytest.mark.parametrize("suffix", SAVERS)
def test_few_photons_are_not_rounded_away(rgcv_command, refused, photons, suffix):
    SAVERS[suffix](f"a{suffix}", photons)
    name = "a_denoised" + suffix.replace(".png", ".tif")
    for _ in range(2):
        said = rgcv_command("denoise", f"a{suffix}", *FAST).stderr
    assert "the result is float32" in said and name in said
    assert load(name).dtype.name == "float32"
    np.testing.assert_allclose(load(name), fit_of(photons), atol=1e-6)
    assert sorted(path.name for path in Path().iterdir()) == [f"a{suffix}", name]


@pytest.mark.parametrize("asked", [("-o", "a_denoised.png"), ("--dtype", "same"), ("--dtype", "uint8")])
def test_a_name_or_type_that_was_asked_for_is_obeyed_with_the_loss_stated(rgcv_command, photons, asked):
    Image.fromarray(photons).save("a.png")
    said = rgcv_command("denoise", "a.png", *FAST, *asked).stderr
    fit, result = fit_of(photons), np.asarray(Image.open("a_denoised.png"))
    np.testing.assert_array_equal(result, np.rint(fit).clip(0))
    assert result.dtype == ("uint8" if "uint8" in asked else "uint16")
    assert f"{result.sum() / fit.sum() - 1:+.1%} on its total" in said


def test_a_dim_channel_counts_beside_a_bright_one(rgcv_command, photons, clean):
    bright = np.random.default_rng(1).poisson(100 * clean).astype(np.uint16)
    tifffile.imwrite("a.tif", np.stack([bright, photons]), imagej=True, metadata={"axes": "CYX"})
    rgcv_command("denoise", "a.tif", *FAST, "--noise", "white")
    assert tifffile.imread("a_denoised.tif")[1].sum() == pytest.approx(photons.sum(), rel=0.005)


def test_what_deconvolving_takes_past_the_range_is_kept(rgcv_command):
    spots = np.zeros((64, 64))
    spots[8::16, 8::16] = 3000
    blurred = 10 + ndimage.gaussian_filter(spots, 1.5) + np.random.default_rng(0).normal(0, 2, spots.shape)
    Image.fromarray(blurred.round().astype(np.uint8)).save("a.png")
    rgcv_command("deconvolve", "a.png", "--psf-sigma", 1.5, "--replicates", 0, "--family", "richardson-lucy")
    result = tifffile.imread("a_deconvolved.tif")
    assert result.max() > 255
    assert result.sum() == pytest.approx(blurred.sum(), rel=0.005)


@needs_shared
def test_a_picture_of_few_levels_is_not_posterised(rgcv_command):
    rgcv_command("denoise", SHARED / "unpaired" / "xy_16bit__embryo_transmission.tif", *FAST, "-o", "a.tif")
    assert len(np.unique(tifffile.imread("a.tif"))) > 1000


def test_a_clean_picture_keeps_its_type(rgcv_command):
    Image.fromarray(np.full((32, 32), 77, np.uint8)).save("a.png")
    assert "Output" not in rgcv_command("denoise", "a.png", *FAST).stderr
    assert (np.asarray(Image.open("a_denoised.png")) == 77).all()


def test_one_type_for_a_whole_run_and_no_name_taken_twice(rgcv_command, save_noisy, photons):
    save_noisy("in/a.tif"), save_noisy("in/b.png"), Image.fromarray(photons).save("in/a.png")
    for status in ("done", "skipped"):
        results = json.loads(rgcv_command("denoise", "in", "-o", "auto", *FAST, "--json").stdout)
        assert [(Path(entry["output"]).name, entry["status"]) for entry in results] == [
            (name, status) for name in ("a.png.tif", "a.tif", "b.png")
        ]
    rgcv_command("denoise", "in", "-o", "floats", *FAST, "--dtype", "float32")
    assert [tifffile.imread(path).dtype for path in Path("floats").iterdir()] == ["float32"] * 3


@pytest.mark.parametrize("fill", [False, True])
def test_no_terrain_is_invented_unless_asked_for(rgcv_command, clean, fill):
    heights = (clean + np.random.default_rng(0).normal(0, 12, clean.shape)).astype(np.float32)
    heights[:6, :6] = lowest = np.finfo("f4").min
    Path("a.tif").write_bytes(as_geotiff(heights[None], nodata=float(lowest)))
    Path("a.tif.aux.xml").write_text("<PAMDataset/>")
    said = rgcv_command("denoise", "a.tif", *FAST, *["--fill"] * fill).stderr
    with in_gdal(Path("a_denoised.tif").read_bytes()) as raster:
        result = raster.read(1, masked=True)
    np.testing.assert_array_equal(np.ma.getmaskarray(result), (heights == lowest) & (not fill))
    assert np.sqrt(np.mean((result - clean) ** 2)) < 4
    assert "36 of its 4,608 values are missing" in said
    assert "Not carried over: the file a.tif.aux.xml." in said


def test_a_frame_without_data_stays_so(rgcv_command, save_noisy):
    frames = np.stack([save_noisy("x.png"), np.full((64, 72), np.nan)]).astype(np.float32)
    tifffile.imwrite("a.tif", frames, imagej=True, metadata={"axes": "TYX"})
    rgcv_command("denoise", "a.tif", *FAST)
    np.testing.assert_array_equal(np.isnan(tifffile.imread("a_denoised.tif")), np.isnan(frames))


@pytest.fixture
def inputs(save_noisy, tmp_path):
    save_noisy("a.png"), save_noisy("d1/a.png"), save_noisy("d1/b.png")
    x = np.arange(30)
    pd.DataFrame({"x": x, "y": np.sin(x / 5) + np.cos(x * x)}).to_csv(tmp_path / "t.csv", index=False)


RUNS = {
    "a_denoised.png": ("denoise", "a.png", *FAST),
    "d2/b.png": ("denoise", "d1", "-o", "d2", *FAST),
    "index.html": ("denoise", "d1", "--report", "index.html", *FAST),
    "a_deconvolved.tif": ("deconvolve", "a.png", "--psf-sigma", 1, "--replicates", 0, "--dtype", "float32"),
    "t_fit.csv": ("smooth", "t.csv", "--replicates", 0),
    "t.xlsx": ("smooth", "t.csv", "--replicates", 0, "-o", "t.xlsx"),
    "t.html": ("smooth", "t.csv", "--replicates", 0, "--report", "t.html"),
}


@pytest.mark.parametrize("name", RUNS)
def test_only_our_own_results_are_replaced(rgcv_command, refused, inputs, save_noisy, monkeypatch, name):
    monkeypatch.setattr("rgcv_framework.report.page._drawn", lambda *arguments: "")
    target = Path(name)
    if target.suffix in (".png", ".tif"):
        save_noisy(name, seed=5)
    elif target.suffix == ".xlsx":
        openpyxl.Workbook().save(name)
    else:
        target.write_text("x,y,fit,fit_low,fit_high\n1,2,2,1,3\n")
    theirs = target.read_bytes()
    assert f"{name} exists" in refused(*RUNS[name])
    rgcv_command(*RUNS[name], "--force")
    assert target.read_bytes() != theirs
    rgcv_command(*RUNS[name], "--seed", 1)
    target.chmod(0o444)
    before = target.read_bytes()
    assert "read-only" in rgcv_command(*RUNS[name], "--seed", 2, code=2).stderr
    assert target.read_bytes() == before


@pytest.mark.parametrize("name", ["a_denoised.png", "t_fit.csv", "t.xlsx"])
def test_a_result_that_somebody_has_worked_on_is_theirs(rgcv_command, refused, inputs, name):
    rgcv_command(*RUNS[name])
    if name.endswith(".png"):
        image, info = Image.open(name), PngImagePlugin.PngInfo()
        info.add_text("rgcv", image.text["rgcv"])
        image.point(lambda value: 255 - value).save(name, pnginfo=info)
    elif name.endswith(".csv"):
        Path(name).write_text(Path(name).read_text() + "checked by Ann\n")
    else:
        book = openpyxl.load_workbook(name)
        book.active["H1"] = "checked by Ann"
        book.save(name)
    assert "--force" in refused(*RUNS[name])


def test_an_image_from_the_first_release_is_ours(rgcv_command, inputs):
    info = PngImagePlugin.PngInfo()
    info.add_text("rgcv", json.dumps({"fingerprint": "0" * 64, "summary": {"verdict": "reliable"}}))
    Image.new("L", (9, 9)).save("a_denoised.png", pnginfo=info)
    rgcv_command(*RUNS["a_denoised.png"])
    assert Image.open("a_denoised.png").size == (72, 64)


def test_a_change_of_format_does_not_overwrite_either(refused, photons):
    Image.fromarray(photons).save("a.png")
    tifffile.imwrite("a_denoised.tif", photons)
    assert "a_denoised.tif exists" in refused("denoise", "a.png", *FAST)


def test_a_pattern_that_matches_the_results_too_resumes(rgcv_command, save_noisy):
    save_noisy("a.png"), save_noisy("b.png")
    rgcv_command("denoise", "a.png", *FAST)
    result = rgcv_command("denoise", *sorted(Path().glob("*.png")), *FAST, "--json")
    assert [(entry["file"], entry["status"]) for entry in json.loads(result.stdout)] == [
        ("a.png", "skipped"),
        ("b.png", "done"),
    ]


@pytest.mark.parametrize(
    "fault", ["--bounds 3 1", "--replicates -1", "--tolerance 0", "--axes YY", "--sigma 1 --noise correlated"]
)
def test_a_bad_option_on_a_folder_is_one_error(refused, inputs, fault):
    assert fault.split()[0][2:] in refused("denoise", "d1", "--family", "tikhonov", *fault.split())


@pytest.mark.parametrize(
    ("name", "content", "format"),
    [
        ("IM0001", b"II*\0".ljust(128, b"\0") + b"DICM", "DICOM"),
        ("a.tif", b"ZISRAWFILE" + bytes(99), "CZI"),
        ("a.nd2", b"\0\0\0\x0cjP  ", "ND2"),
        ("scans/a.lif", b"\x70\0\0\0", "LIF"),
    ],
)
def test_other_formats_are_named_with_a_way_to_convert(refused, name, content, format):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(content)
    message = refused("denoise", name.partition("/")[0])
    assert format in message and "convert it to" in message


def test_long_integers_give_the_librarys_fit(rgcv_command):
    x, y = (
        1_700_000_000_000_000_000 + 10 * np.arange(100),
        np.sin(np.arange(100) / 9) + np.cos(np.arange(100) ** 2) / 4,
    )
    pd.DataFrame({"x": x, "y": y}).to_csv("t.csv", index=False)
    rgcv_command("smooth", "t.csv")
    np.testing.assert_allclose(pd.read_csv("t_fit.csv").fit, rgcv.smooth(x, y).fit, atol=1e-9)


def test_a_process_that_is_ended_while_writing_leaves_nothing(tmp_path):
    script = """
import os, signal, sys, pathlib
from rgcv_framework.files.disk import write_whole
os.fsync = lambda descriptor: os.kill(os.getpid(), signal.SIGTERM)
write_whole(pathlib.Path(sys.argv[1]), b"data")"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "out"]).returncode == -signal.SIGTERM
    assert not list(tmp_path.iterdir())


def test_jpeg_is_compressed_less_where_the_fit_is_fine(rgcv_command, clean):
    for name, sigma in [("coarse", 40), ("fine", 3)]:
        noisy = clean[..., None] + np.random.default_rng(0).normal(0, sigma, (*clean.shape, 3))
        Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save(f"{name}.png")
        said = rgcv_command("denoise", f"{name}.png", *FAST, "-o", f"{name}.jpg").stderr
        assert (max(Image.open(f"{name}.jpg").quantization[0]) == 1) == (name == "fine")
        assert ("JPEG's compression adds" in said) == (name == "fine")


def test_a_jpeg_that_cannot_hold_its_fit_gives_a_tiff(rgcv_command, clean):
    noisy = clean[..., None] + np.random.default_rng(0).normal(0, 5, (*clean.shape, 3))
    Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save("a.jpg", quality=100, subsampling=0)
    assert "JPEG's compression would add" in rgcv_command("denoise", "a.jpg", *FAST).stderr
    expected = rgcv.denoise(np.asarray(Image.open("a.jpg")), "tikhonov", -1, replicates=0).fit
    np.testing.assert_array_equal(Image.open("a_denoised.tif"), np.rint(expected))
    assert "Wrote       a_denoised.jpg" in rgcv_command("denoise", "a.jpg", *FAST, "--dtype", "same").stderr


def test_integers_too_large_for_float32_give_float64(rgcv_command, photons):
    np.save("a.npy", photons + np.int64(2**30))
    rgcv_command("denoise", "a.npy", *FAST, "--sigma", 0.55)
    expected = rgcv.denoise(photons, "tikhonov", replicates=0, sigma=0.55).fit
    np.testing.assert_allclose(np.load("a_denoised.npy") - 2**30, expected, atol=0.01)
