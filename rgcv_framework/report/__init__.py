"""A Selection in words, as a figure, and as a web page."""

import lazy_loader

# The command line needs the words without paying for matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
