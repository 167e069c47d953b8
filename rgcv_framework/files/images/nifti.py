"""NIfTI-1 and NIfTI-2 in one file, through NiBabel."""

import io
import math
from typing import Any

import numpy as np

from ..extras import library
from ..limits import check_array
from .conversion import as_array, cannot_hold, rearranged, with_nan
from .lengths import METRES, METRES_PER_INCH
from .picture import Picture

SUFFIXES = (".nii", ".nii.gz")

_HISTORY = b"rgcv "
_COMMENT = 6
_AXES = "XYZTCRR"


def recognises(data: bytes) -> bool:
    return data[344:348] == b"n+1\0" or data[4:8] == b"n+2\0"


def decode(data: bytes, max_pixels: int, name: str) -> Picture:
    image = _open(data)
    check_array(image.shape, image.get_data_dtype(), max_pixels)
    samples = np.asarray(image.dataobj.get_unscaled(), image.get_data_dtype().name)
    across, down, deep = (
        float(size) * METRES.get(image.header.get_xyzt_units()[0], 0)
        for size in (*image.header.get_zooms(), 0)[:3]
    )
    return Picture(
        format="NIfTI",
        samples=samples,
        axes=_AXES[: samples.ndim],
        bits=8 * samples.itemsize,
        scaling=(float(image.dataobj.slope), float(image.dataobj.inter)),
        dpi=(METRES_PER_INCH / across, METRES_PER_INCH / down) if 0 < across * down < math.inf else None,
        slice_spacing=deep if 0 < deep < math.inf else None,
        history=history(data),
        native={"source": data},
        native_names=("the NIfTI header",),
    )


def history(data: bytes) -> str:
    found = [_content(extension) for extension in _open(data).header.extensions if _is_history(extension)]
    return found[0].removeprefix(_HISTORY).decode("latin-1") if found else ""


def prepare(picture: Picture) -> Picture:
    picture = with_nan(as_array(picture))
    if picture.samples.dtype == np.float16:
        picture = picture.as_type(np.float32)
    if picture.native:
        return picture
    axes = picture.axes.translate(str.maketrans("QIS", "ZZC"))
    if len(set(axes)) < len(axes) or not set(axes) <= set("XYZTC"):
        raise cannot_hold(picture, f"axes, {picture.axes}")
    return rearranged(picture, _AXES[: max(map(_AXES.index, axes)) + 1], called=axes)


def encode(picture: Picture) -> bytes:
    nibabel = _library()
    if picture.native:
        source = _open(picture.native["source"])
        image = type(source)(picture.samples, None, source.header, dtype=picture.samples.dtype)
    else:
        image = nibabel.Nifti1Image(picture.samples, None, dtype=picture.samples.dtype)
        if picture.dpi:
            image.header["pixdim"][1:3] = [1000 * METRES_PER_INCH / dpi for dpi in picture.dpi]
            image.header.set_xyzt_units("mm")
    # With a scaling stated, NiBabel stores the samples as they are.
    image.header.set_slope_inter(*picture.scaling)
    extensions = image.header.extensions
    extensions[:] = [extension for extension in extensions if not _is_history(extension)]
    if picture.history:
        extensions.append(
            nibabel.nifti1.Nifti1Extension(_COMMENT, _HISTORY + picture.history.encode("ascii"))
        )
    image.header.set_data_offset(0)
    return bytes(image.to_bytes())


def _library() -> Any:
    return library("nibabel", "NIfTI", "nifti")


def _open(data: bytes) -> Any:
    nibabel = _library()
    return (nibabel.Nifti2Image if data[4:8] == b"n+2\0" else nibabel.Nifti1Image).from_stream(
        io.BytesIO(data)
    )


def _content(extension: Any) -> bytes:
    return bytes(extension.content).rstrip(b"\0")


def _is_history(extension: Any) -> bool:
    return extension.get_code() == _COMMENT and _content(extension).startswith(_HISTORY)
