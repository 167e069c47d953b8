"""Which images are read, and under which names their results are written."""

import os
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from ..contracts.errors import InputError
from ..files import images
from ..files.disk import check_targets
from ..files.ownership import check_ours, is_ours, write_result
from . import console
from .processing import Product

#: The values of --dtype that these formats can meet.
_HELD = {"PNG": ("auto", "same", "uint8", "uint16"), "JPEG": ("auto", "same", "uint8")}
_MAPS = ("error", "support")


class Item(NamedTuple):
    """`tiff` is where the result goes instead if the target's format cannot hold the fit."""

    source: Path
    target: Path
    tiff: Path | None
    report: Path | None
    has_maps: bool = False
    saved: Path | None = None

    @property
    def images(self) -> list[Path]:
        return [self.target, self.tiff] if self.tiff else [self.target]

    @property
    def planned(self) -> list[Path]:
        return [self.target, *filter(None, [self.report, *self.maps, self.saved])]

    @property
    def maps(self) -> list[Path]:
        """For the error and the support, in a format that holds floats."""
        stem, suffix = images.split_name(self.target)
        suffix = ".tif" if images.FORMATS[suffix.lower()] in _HELD else suffix
        return [self.target.with_name(f"{stem}_{name}{suffix}") for name in _MAPS if self.has_maps]

    @property
    def possible(self) -> list[Path]:
        return [*self.planned, *self.images[1:]]

    def write(self, product: Product, force: bool, max_pixels: int) -> tuple[Path, list[str]]:
        """Write the results, and return the image's name and what there is to say of it."""
        target = self.images[product.image.as_tiff]
        # The image goes last, because it marks the job as done.
        if self.report and product.report:
            write_result(self.report, product.report, force)
        for path, data in (*zip(self.maps, product.maps, strict=True), (self.saved, product.saved)):
            if path and data:
                write_result(path, data, force, max_pixels)
        write_result(target, product.image.data, force, max_pixels)
        stale = [
            path for path in self.images if path != target and path.is_file() and is_ours(path, max_pixels)
        ]
        return target, [*product.image.notes, *(f"{path} is from an earlier run." for path in stale)]


def single(source: Path, output: str | None, ending: str, dtype: str, report: Path | None) -> Item:
    if output is None or output.endswith(("/", os.sep)) or Path(output).is_dir():
        return _item(source, None if output is None else Path(output), ending, dtype, report)
    images.suffix_of(Path(output))
    return Item(source, Path(output), None, report)


def several(
    paths: tuple[Path, ...], output: str | None, ending: str, dtype: str, report: Path | None, max_pixels: int
) -> list[Item]:
    """Every image that is named or lies directly in a named folder."""
    if output and images.is_image_name(Path(output)) and not Path(output).is_dir():
        raise InputError(f"with several images, -o names a folder, not a file like {output}")
    folders: dict[Path, Path | None] = {}
    for path in paths:
        folder = Path(output) if output else path / ending if path.is_dir() else None
        folders.update(dict.fromkeys(_images_in(path) if path.is_dir() else [path], folder))
    stems = Counter((folder or source.parent, _stem(source)) for source, folder in folders.items())
    pages = report and report.with_name(f"{report.stem}_files")
    items = [
        _item(
            source,
            folder,
            ending,
            dtype,
            pages and pages / f"{source.name}.html",
            has_twin=stems[folder or source.parent, _stem(source)] > 1,
        )
        for source, folder in folders.items()
    ]
    # The second time, a pattern such as *.png also matches the results of the first.
    results = {
        path.absolute()
        for item in items
        for path in (*item.images, *item._replace(has_maps=True).maps)
        if path.name != item.source.name
    }
    return [
        item for item in items if not (item.source.absolute() in results and is_ours(item.source, max_pixels))
    ]


def check(items: list[Item], force: bool, max_pixels: int) -> None:
    """Refuse, before any work, what would destroy an input, another result or somebody's own file."""
    check_targets([item.source for item in items], [path for item in items for path in item.possible])
    for path in () if force else (path for item in items for path in item.planned):
        check_ours(path, max_pixels)


def _item(
    source: Path, folder: Path | None, ending: str, dtype: str, report: Path | None, *, has_twin: bool = False
) -> Item:
    """The result keeps the source's name in a folder of its own, and gains an ending beside the source."""
    stem, suffix = images.split_name(source)

    def named(new: str) -> Path:
        # In another format, a.png must not take the name that belongs to the result of a.tif.
        base = source.name if new != suffix and (has_twin or _has_twin(source)) else stem
        return source.parent / f"{base}_{ending}{new}" if folder is None else folder / f"{base}{new}"

    format = images.FORMATS.get(suffix.lower())
    if format is None:
        return Item(source, named(f"{suffix}.tif"), None, report)
    if format not in _HELD:
        return Item(source, named(suffix.removesuffix(".fz")), None, report)
    if dtype not in _HELD[format]:
        return Item(source, named(".tif"), None, report)
    return Item(source, named(suffix), named(".tif") if dtype == "auto" else None, report)


def _stem(source: Path) -> str:
    return images.split_name(source)[0].casefold()


def _has_twin(source: Path) -> bool:
    """Whether an image beside this one differs from it only in its suffix."""
    stem, own = images.split_name(source)
    others = [suffix for suffix in images.FORMATS if suffix != own.lower()]
    return any(
        (source.parent / f"{stem}{case}").exists() for suffix in others for case in (suffix, suffix.upper())
    )


def _images_in(folder: Path) -> list[Path]:
    visible = sorted(file for file in folder.iterdir() if not file.name.startswith(".") and not file.is_dir())
    if found := [file for file in visible if images.is_image_name(file)]:
        return found
    for file in visible:
        with console.naming(file):
            images.refuse_foreign(file.name)
    raise InputError(f"{folder}: the folder holds no {images.KINDS} file")
