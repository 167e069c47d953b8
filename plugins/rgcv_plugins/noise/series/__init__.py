"""The noise along a curve: white, or serially correlated, or of changing variance, or both."""

from .operators import fit_passed
from .readings import fit_auto, fit_correlated, fit_white, is_simpler

__all__ = ["fit_auto", "fit_correlated", "fit_passed", "fit_white", "is_simpler"]
