"""Scenes and curves on which signal is easily taken for noise; `benchmarks.calibration` runs them."""
