import json

import numpy as np
import pytest
import tifffile
from PIL import Image

import rgcv_framework as rgcv


def test_maps_lie_beside_the_result_with_its_geometry(rgcv_command, clean):
    y = np.random.default_rng(0).poisson([clean, clean / 4]).astype(np.uint16)
    tifffile.imwrite("a.tif", y, imagej=True, resolution=(4, 4), metadata={"axes": "CYX"})
    for _ in range(2):
        rgcv_command("denoise", "a.tif", "--maps", "--family", "tv")
    expected = rgcv.denoise(np.moveaxis(y, 0, -1), "tv", -1)
    with tifffile.TiffFile("a_denoised_error.tif") as file:
        assert (file.series[0].axes, file.pages[0].resolution) == ("CYX", (4, 4))
        assert np.moveaxis(file.asarray(), 0, -1) == pytest.approx(expected.local_error(), rel=1e-4)
    assert np.array_equal(np.moveaxis(tifffile.imread("a_denoised_support.tif"), 0, -1), expected.support())


def test_one_setting_serves_a_plate(rgcv_command, refused, save_noisy, tmp_path):
    save_noisy("first.png")
    other = save_noisy("plate/b.png", 1)
    first = json.loads(
        rgcv_command("denoise", "first.png", "--family", "tv", "--save", "s.json", "--json").stdout
    )
    (result,) = json.loads(
        rgcv_command("denoise", "plate", "--use", "s.json", "--dtype", "float32", "--json").stdout
    )
    assert (result["family"], result["h"], result["sigma"]) == pytest.approx(
        ("tv", first["h"], first["sigma"])
    )
    assert tifffile.imread(result["output"]) == pytest.approx(rgcv.load("s.json").apply(other), abs=1e-3)
    assert "--h" in refused("denoise", "first.png", "--use", "s.json", "--h", 2)
    assert "one image" in refused("denoise", "plate", "--save", "t.json")
    assert "not a whole file" in refused("denoise", "first.png", "--use", "first.png")
    (tmp_path / "notes.json").write_text("{}")
    assert "--force" in refused("denoise", "first.png", "--save", "notes.json")


def test_calibrated_noise_is_used(rgcv_command, refused, save_noisy):
    for seed in range(3):
        save_noisy(f"{seed}.png", seed)
    assert "two or more" in refused("calibrate", "0.png", "-o", "noise.json")
    rgcv_command("calibrate", "0.png", "1.png", "-o", "noise.json")
    result = json.loads(
        rgcv_command("denoise", "2.png", "--use", "noise.json", "--family", "tv", "--json").stdout
    )
    assert result["sigma"] == rgcv.load("noise.json").noise.sigma == pytest.approx(12, rel=0.06)


def test_a_time_lapse_shares_its_noise_and_h(rgcv_command, clean):
    y = np.random.default_rng(0).normal([clean, 0.9 * clean, 0.8 * clean], 12).astype(np.float32)
    tifffile.imwrite("t.tif", y, imagej=True, metadata={"axes": "TYX"})
    together, apart = (
        json.loads(rgcv_command("denoise", "t.tif", "--family", "tv", "--json", *flags).stdout)["frames"]
        for flags in ([], ["--each-frame"])
    )
    assert [len({(frame["h"], frame["sigma"]) for frame in frames}) for frames in (together, apart)] == [1, 3]
    assert any("differences of 2 exposures" in reason for reason in together[0]["reasons"])


def test_a_few_unnamed_pages_do_not_leak_into_each_other(rgcv_command, clean):
    y = np.random.default_rng(0).normal([clean, np.full_like(clean, 100)], 12).astype(np.float32)
    tifffile.imwrite("p.tif", y, photometric="minisblack", metadata=None)
    assert "taken as channels" in rgcv_command("denoise", "p.tif").output
    assert np.abs(tifffile.imread("p_denoised.tif")[1] - 100).max() < 6


def test_hot_pixels_can_be_removed(rgcv_command, save_noisy, clean):
    y = save_noisy("a.png") / 4
    y[30, 30] = 255
    Image.fromarray(y.astype(np.uint8)).save("a.png")
    assert "--remove-hot-pixels" in rgcv_command("denoise", "a.png", "-o", "kept.tif").output
    rgcv_command("denoise", "a.png", "-o", "gone.tif", "--remove-hot-pixels")
    assert tifffile.imread("gone.tif")[30, 30] == pytest.approx(clean[30, 30] / 4, abs=4)
