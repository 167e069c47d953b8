"""Image files: a module for each format, which reads it into a `Picture` and writes one back."""

from .formats import (
    FORMATS,
    KINDS,
    convert,
    decode,
    encode,
    history,
    is_image_name,
    load,
    refuse_foreign,
    split_name,
    suffix_of,
)

__all__ = [
    "FORMATS",
    "KINDS",
    "convert",
    "decode",
    "encode",
    "history",
    "is_image_name",
    "load",
    "refuse_foreign",
    "split_name",
    "suffix_of",
]
