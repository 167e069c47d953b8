"""The error map, the support and the means of regions; and the verdict on repeated microscope frames."""

import argparse

import numpy as np
from scipy import ndimage
from skimage import io

import rgcv_framework as rgcv
from benchmarks.harness import PHOTOGRAPHS, SHARED, photograph, print_table
from benchmarks.quality.denoisers import judged

BACKGROUND = 20


def band_row(result, truth, where):
    """The band's coverage overall and there, and its width over what the true error calls for."""
    low, high = result.band()
    covered = (low <= truth) & (truth <= high)
    width = np.sqrt(np.mean(result.local_error() ** 2) / np.mean((result.fit - truth) ** 2))
    return covered.mean(), covered[where].mean(), width


def edges(rng):
    rows = []
    for name in PHOTOGRAPHS:
        truth = photograph(name)[-256:, 100:356]
        steepness = np.hypot(*np.gradient(truth))
        result = rgcv.denoise(truth + rng.normal(0, rng.uniform(0.04, 0.1), truth.shape), workers=1)
        rows.append(band_row(result, truth, steepness > np.quantile(steepness, 0.95)))
    header = ["ten photographs", "band covers", "at the strongest 5% of edges", "width over the true error's"]
    print_table(
        header,
        [
            [name, *statistic(rows, axis=0)]
            for name, statistic in [("mean", np.mean), ("least", np.min), ("most", np.max)]
        ],
    )


def spots(rng):
    rows = []
    for peak in (3.5, 5, 10, 30):
        centres = np.zeros((320, 320), dtype=bool)
        centres[*(np.mgrid[10:320:20, 10:320:20] + rng.integers(-4, 5, (2, 16, 16)))] = True
        shape = ndimage.gaussian_filter(1.0 * centres, 1.3)
        truth = BACKGROUND + peak * np.sqrt(BACKGROUND) * shape / shape.max()
        result, distance = (
            rgcv.denoise(rng.poisson(truth), workers=1),
            ndimage.distance_transform_edt(~centres),
        )
        marked, labels = result.support(), ndimage.label(distance < 3)[0]
        found = result.measure(labels)
        means = ndimage.mean(truth, labels, found.label)
        covered = np.mean((found.low <= means) & (means <= found.high))
        rows.append(
            [
                peak,
                *band_row(result, truth, centres)[1:],
                marked[centres].mean(),
                marked[distance > 6].mean(),
                covered,
            ]
        )
    header = [
        "peak / noise sd",
        "band covers peaks",
        "its width",
        "spots marked",
        "background marked",
        "measure covers",
    ]
    print_table(header, rows)


def frames(rng):
    """Each reference is first brought to its frame's brightness, which drifts by up to a fifth."""
    rows, data = [], SHARED / "data"
    for path in sorted([*data.glob("noisy/fmd_*_noisy.png"), *data.glob("repeats/*.png")]):
        scene = path.stem.removeprefix("fmd_").rsplit("_", 1)[0]
        y, reference = (io.imread(file) / 255 for file in (path, data / "noisy" / f"fmd_{scene}_ref.png"))
        drift = np.polyfit(*(ndimage.gaussian_filter(image, 3).ravel() for image in (reference, y)), 1)
        result = rgcv.denoise(y, workers=1)
        lost = [judged(result, truth)[0] for truth in (reference, np.polyval(drift, reference))]
        rows.append([path.stem, str(result.verdict), *lost])
    print_table(["frame", "verdict", "dB lost to the best h", "the same, without the drift"], rows)


if __name__ == "__main__":
    tables = {table.__name__: table for table in (edges, spots, frames)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(tables), help=", ".join(tables))
    for name in parser.parse_args().tables:
        tables[name](np.random.default_rng(2010))
