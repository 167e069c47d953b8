"""The sizes past which a file is refused before it is decoded."""

#: Over all slices, frames and channels; the colours of an RGB pixel count once.
MAX_PIXELS = 100_000_000
MAX_TEXT_BYTES = 250_000_000
#: Unzipped. A workbook takes about ten times this in memory.
MAX_WORKBOOK_BYTES = 100_000_000
MAX_CELLS = 20_000_000
