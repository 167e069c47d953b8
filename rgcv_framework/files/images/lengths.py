"""Units of length, as image files spell them."""

METRES_PER_INCH = 0.0254
METRES = {"m": 1.0, "meter": 1.0, "cm": 1e-2, "mm": 1e-3, "nm": 1e-9, "pm": 1e-12, "inch": METRES_PER_INCH}
METRES |= dict.fromkeys(
    ("um", "micron", "microns", "\\u00B5m", "\N{MICRO SIGN}m", "\N{GREEK SMALL LETTER MU}m"), 1e-6
)
METRES |= dict.fromkeys(("\\u00C5", "\N{LATIN CAPITAL LETTER A WITH RING ABOVE}", "\N{ANGSTROM SIGN}"), 1e-10)
