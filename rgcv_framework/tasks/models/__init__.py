"""The parts of `additive`: from a table and a formula to a design, and from a fit to its report."""
