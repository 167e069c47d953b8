import json
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

import rgcv_framework as rgcv
from rgcv_framework.cli.processing import Job

FAST = ("--family", "tikhonov")


def error(image, truth):
    return np.sqrt(np.mean((np.asarray(image, float) - truth) ** 2))


def test_denoise_writes_what_the_library_returns_and_explains_it(rgcv_command, save_noisy, clean):
    expected = rgcv.denoise(save_noisy("cell.png"), family="tikhonov")
    result = rgcv_command("denoise", "cell.png", *FAST, "--json")
    np.testing.assert_array_equal(Image.open("cell_denoised.png"), np.rint(expected.fit))
    assert error(Image.open("cell_denoised.png"), clean) < 4
    assert json.loads(result.stdout, parse_constant=pytest.fail) == expected.to_dict()
    for words in (f"h = {expected.h:.3g}", "95%", f"sigma = {expected.sigma:.3g}", *expected.reasons):
        assert words in result.stderr


def test_options_reach_the_plugins(rgcv_command, save_noisy):
    save_noisy("a.png")
    arguments = "--family kernel --option kernel=biweight --criterion cl --criterion-option inflation=1.2"
    arguments += " --noise white --noise-option sigma=12 --bounds 2 30 --replicates 0 --seed 3 --workers 1"
    summary = json.loads(rgcv_command("denoise", "a.png", *arguments.split(), "--json").stdout)
    assert summary["family_options"]["kernel"] == "biweight"
    assert summary["criterion_options"] == {"inflation": 1.2}
    assert [summary[key] for key in ("sigma", "bounds", "interval", "seed")] == [12, [2, 30], None, 3]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("denoise absent.png", "absent.png: cannot be read"),
        ("denoise text.png", "not a PNG"),
        ("denoise cut.png", "incomplete"),
        ("denoise a.png -o a.png", "overwrite"),
        ("denoise a.png -o .", "overwrite"),
        ("denoise a.png -o link.png", "overwrite"),
        ("denoise a.png --report link.html", "overwrite"),
        ("denoise --report a.png sub/a.png", "ending in .html"),
        ("denoise a.png --family kernel --option kernel={[]}", "kernel"),
        ("denoise a.png sub/a.png -o out", "two results"),
        ("denoise sub -o sub", "overwrite"),
        ("denoise a.png sub -o b.png", "names a folder"),
        ("denoise a.png -o b.gif", "must end in"),
        ("denoise a.png --family tikhonof", "tikhonov"),
        ("denoise sub --family kernel --option colour=red", "its options are"),
        ("denoise a.png --family tikhonov --option order=high", "order"),
        ("denoise a.png --option kernel", "KEY=VALUE"),
        ("denoise a.png --noise-option gain=2", "--noise NAME"),
        ("denoise a.png --sigma -1", "--sigma"),
        ("denoise a.png --sigma nan", "sigma"),
        ("denoise a.png --bounds 3 1", "bounds"),
        ("denoise a.png --max-pixels 100", "limit"),
        ("denoise a.png --axes ZYX", "--axes"),
        ("denoise a.png --scheduler wrong://x", "Dask"),
        ("denoise a.png --wrong", "--wrong"),
        ("denoise", "IMAGE"),
        ("denois a.png", "denois"),
        ("deconvolve a.png", "--psf"),
        ("deconvolve a.png --psf-sigma 1 --family tv", "families of deconvolve"),
        ("deconvolve a.png --psf-sigma 0", "positive"),
        ("deconvolve a.png --psf sub/a.png -o sub/a.png", "overwrite"),
    ],
)
def test_bad_input_gets_one_line(refused, save_noisy, arguments, cause):
    save_noisy("a.png"), save_noisy("sub/a.png")
    Path("text.png").write_text("hello")
    Path("cut.png").write_bytes(Path("a.png").read_bytes()[:2000])
    Path("link.png").symlink_to("a.png")
    Path("link.html").symlink_to("a.png")
    assert cause in refused(*arguments.split())


@pytest.mark.parametrize(("stated", "given"), [("TYX", ()), ("ZYX", ("--axes", "TYX")), ("CYX", ())])
def test_frames_and_channels_are_not_smeared_together(rgcv_command, clean, stated, given):
    truth = np.stack([clean, 2000 - clean, clean[::-1]])
    noisy = (truth + np.random.default_rng(0).normal(0, 12, truth.shape)).astype(np.uint16)
    tifffile.imwrite("a.tif", noisy, imagej=True, metadata={"axes": stated})
    summary = json.loads(rgcv_command("denoise", "a.tif", *FAST, *given, "--json").stdout)
    assert summary["shape"] == ([64, 72, 3] if stated == "CYX" else [64, 72])
    assert len(summary.get("frames", [])) == (0 if stated == "CYX" else 3)
    assert tifffile.TiffFile("a_denoised.tif").series[0].axes == stated
    assert error(tifffile.imread("a_denoised.tif"), truth) < 4


def test_slices_are_smoothed_together_and_nan_is_filled_on_request(rgcv_command, clean):
    truth = np.stack([clean[:24, :24]] * 5)
    noisy = (truth + np.random.default_rng(0).normal(0, 12, truth.shape)).astype(np.float32)
    noisy[2, 9, 9] = np.nan
    tifffile.imwrite("a.tif", noisy, imagej=True, metadata={"axes": "ZYX"})
    summary = json.loads(
        rgcv_command("denoise", "a.tif", "--family", "kernel", "--replicates", 0, "--fill", "--json").stdout
    )
    assert (summary["shape"], summary["missing"]) == ([5, 24, 24], 1)
    assert error(tifffile.imread("a_denoised.tif"), truth) < 4


@pytest.mark.parametrize(
    "psf", [("--psf-sigma", "1.5"), ("--psf", "psf.tif"), ("--psf", "psf.npy", "--option", "order=2")]
)
def test_deconvolve_sharpens(rgcv_command, psf):
    rng = np.random.default_rng(0)
    truth = 100 + 300 * ndimage.gaussian_filter(rng.normal(size=(64, 64)), 2)
    blurred = ndimage.gaussian_filter(truth, 1.5) + rng.normal(0, 0.5, truth.shape)
    spot = 5000 * ndimage.gaussian_filter(np.pad([[1.0]], 6), 1.5, mode="constant")
    tifffile.imwrite("a.tif", blurred), tifffile.imwrite("psf.tif", spot), np.save("psf.npy", spot)
    rgcv_command("deconvolve", "a.tif", *psf)
    assert error(tifffile.imread("a_deconvolved.tif"), truth) < 0.4 * error(blurred, truth)


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "rgcv_framework", "denoise", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Usage: rgcv denoise" in result.stdout
    assert "numpy" not in result.stderr


def test_compiling_is_announced_once_and_only_when_it_happens(rgcv_command, save_noisy, monkeypatch):
    save_noisy("a.png")
    loops, run = [numba.njit(lambda: 1), numba.njit(lambda: 2)], Job.run
    monkeypatch.setattr(Job, "run", lambda job: [loop() for loop in loops] and run(job))
    first, second = (rgcv_command("denoise", "a.png", *FAST) for _ in range(2))
    assert [first.stderr.count("Compiling"), second.stderr.count("Compiling")] == [1, 0]


def test_a_failure_after_plugin_options_names_them(rgcv_command, refused, save_noisy, monkeypatch):
    def fail(*arguments, **options):
        raise RuntimeError("mode not supported")

    save_noisy("a.png")
    monkeypatch.setattr(rgcv, "denoise", fail)
    message = refused("denoise", "a.png", *FAST, "--option", "order=1")
    assert "'order': 1" in message
    assert "mode not supported" in message
    with pytest.raises(RuntimeError):
        rgcv_command("denoise", "a.png", *FAST)
