"""Save a noisy microscope picture to try `rgcv denoise` on.

    python examples/noisy_picture.py out/cell.png

The picture is scikit-image's bundled `cell`, a quantitative phase image by Paul Mueller and colleagues (CC0).
"""

import sys
from pathlib import Path

import numpy as np
from skimage import data, io

path = Path(sys.argv[1] if len(sys.argv) > 1 else "out/cell.png")
path.parent.mkdir(parents=True, exist_ok=True)
clean = data.cell()
noisy = clean + 15 * np.random.default_rng(0).standard_normal(clean.shape)
io.imsave(path, noisy.round().clip(0, 255).astype(np.uint8))
