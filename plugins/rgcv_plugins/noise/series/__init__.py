"""The noise along a curve: white, or serially correlated, or of changing variance, or both."""

from .readings import fit_auto, fit_correlated, fit_white, is_simpler

__all__ = ["fit_auto", "fit_correlated", "fit_white", "is_simpler"]
