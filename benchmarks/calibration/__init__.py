"""The calibration study: `python -m benchmarks.calibration`."""
