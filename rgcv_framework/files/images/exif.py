"""What a PNG's or JPEG's EXIF block says that other formats can say too."""

from typing import NamedTuple

from PIL import Image

ORIENTATION, DESCRIPTION, SOFTWARE = 274, 270, 305
#: TIFF and EXIF tags of plain text, with the keywords that they have in a PNG.
CAPTIONS = {
    269: "Title",
    DESCRIPTION: "Description",
    271: "Make",
    272: "Model",
    SOFTWARE: "Software",
    306: "Creation Time",
    315: "Author",
    33432: "Copyright",
}
_RESOLUTION = {282, 283, 296}


class Exif(NamedTuple):
    """`has_more` is whether the block holds anything besides these."""

    orientation: int
    captions: dict[int, str]
    has_resolution: bool
    has_more: bool


def read(block: bytes | None) -> Exif:
    """A malformed block says nothing, and does not spoil the pixels."""
    exif = Image.Exif()
    try:
        exif.load(block or b"")
        tags = dict(exif)
    except Exception:  # Pillow raises errors of many types
        tags = {}
    # Pillow decodes as Latin-1 what is nearly always UTF-8.
    texts = {code: tags[code].encode("latin-1") for code in CAPTIONS if isinstance(tags.get(code), str)}
    orientation = tags.get(ORIENTATION)
    return Exif(
        orientation if isinstance(orientation, int) else 1,
        {code: text.decode(errors="replace") for code, text in texts.items()},
        bool(_RESOLUTION & tags.keys()),
        bool(tags.keys() - {ORIENTATION, *texts, *_RESOLUTION}) if tags else bool(block),
    )


def write(captions: dict[int, str]) -> bytes:
    exif = Image.Exif()
    exif.update({code: text.encode() for code, text in captions.items()})
    return exif.tobytes() if captions else b""
