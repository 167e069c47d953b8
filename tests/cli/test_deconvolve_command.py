"""`rgcv deconvolve`: the optics, channels, folders and saved settings."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from scipy import signal

import rgcv_framework as rgcv

QUICK = (
    "--family",
    "richardson-lucy",
    "--h",
    0.05,
    "--bounds",
    0.02,
    0.1,
    "--replicates",
    0,
    "--dtype",
    "float32",
)


def counts(shape, psf, seed=0):
    rng = np.random.default_rng(seed)
    scene = 5000.0 * (rng.random(shape) < 0.005)
    return rng.poisson(3 + signal.fftconvolve(scene, psf, "same")).astype(np.uint16)


def expected(y, psf, **options):
    return rgcv.deconvolve(
        y, psf, family="richardson-lucy", h=0.05, bounds=(0.02, 0.1), replicates=0, **options
    ).solution


@pytest.mark.parametrize(
    "stated",
    [
        {"imagej": True, "resolution": (5, 5), "metadata": {"axes": "ZYX", "spacing": 0.8, "unit": "um"}},
        {
            "ome": True,
            "metadata": {"axes": "ZYX", "PhysicalSizeX": 0.2, "PhysicalSizeY": 0.2, "PhysicalSizeZ": 0.8},
        },
    ],
)
def test_the_voxel_size_comes_from_the_file(rgcv_command, stated):
    psf = rgcv.psf("confocal", na=1.2, wavelength=520, spacing=(800, 200, 200))
    tifffile.imwrite("a.tif", y := counts((5, 16, 16), psf), **stated)
    rgcv_command("deconvolve", "a.tif", "--na", 1.2, "--wavelength", 520, "--microscope", "confocal", *QUICK)
    np.testing.assert_allclose(tifffile.imread("a_deconvolved.tif"), expected(y, psf), rtol=1e-3)


def test_each_channel_gets_its_own_psf(rgcv_command, refused):
    psfs = [rgcv.psf("widefield", na=1.2, wavelength=each, spacing=80, shape=(49, 49)) for each in (450, 620)]
    y = np.stack([counts((48, 48), psf, seed) for seed, psf in enumerate(psfs)])
    tifffile.imwrite("a.tif", y, imagej=True, metadata={"axes": "CYX"})
    np.save("psf.npy", psfs)
    optics = "--na", 1.2, "--wavelength", "450,620"
    assert "--spacing" in refused("deconvolve", "a.tif", *optics)
    for blur in [(*optics, "--spacing", 80), ("--psf", "psf.npy")]:
        rgcv_command("deconvolve", "a.tif", *blur, *QUICK)
        np.testing.assert_allclose(
            tifffile.imread("a_deconvolved.tif"), expected(y, np.array(psfs), channel_axis=0), rtol=0.01
        )


def test_saved_settings_serve_a_folder(rgcv_command, refused):
    psf = rgcv.psf("widefield", na=1.2, wavelength=520, spacing=60, shape=(15, 15))
    Path("raw").mkdir(), np.save("psf.npy", psf)
    for seed, name in enumerate("ab"):
        tifffile.imwrite(f"raw/{name}.tif", counts((48, 48), psf, seed))
    rgcv_command("deconvolve", "raw/a.tif", "--psf", "psf.npy", "--save", "s.json", "-o", "a.tif", *QUICK)
    rgcv_command("deconvolve", "raw", "--use", "s.json", *QUICK[4:])
    np.testing.assert_allclose(tifffile.imread("raw/deconvolved/a.tif"), tifffile.imread("a.tif"), rtol=1e-3)
    applied = rgcv.load("s.json").apply(tifffile.imread("raw/b.tif"))
    np.testing.assert_allclose(tifffile.imread("raw/deconvolved/b.tif"), applied, rtol=1e-3)
    assert "rgcv deconvolve" in refused("denoise", "raw/b.tif", "--use", "s.json")
    assert "--h" in refused("deconvolve", "raw/b.tif", "--use", "s.json", "--h", 1)
