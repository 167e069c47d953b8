"""Timings and long simulations. Run them from the root of a clone; see docs/benchmarks.md."""
