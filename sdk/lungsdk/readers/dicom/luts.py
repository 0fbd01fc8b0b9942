"""DICOM's path from stored values to brightness: modality LUT, one VOI step, then inversion, once."""

import math

import numpy as np
from pydicom import Dataset

from lungsdk.core.errors import Refusal
from lungsdk.readers.dicom.instance import Dicom, numbers

PADDING = ("PixelPaddingValue", "PixelPaddingRangeLimit")


def brightness(dicom: Dicom, stored: np.ndarray, windowed: bool = True) -> np.ndarray:
    """Float32 `stored` values as brightness with bones white, on no fixed scale."""
    if not _are_numbers(rescale(dicom.header)) and not _table(dicom.header, "ModalityLUTSequence"):
        shown = stored  # a film needs no units, but its window is in those that are missing
    else:
        values = modality_values(dicom, stored, dicom.header)
        shown = _voi(dicom, values) if windowed else values
    if not np.isfinite(shown).all():
        raise Refusal("corrupt_file", "The header's rescale or window values cannot be used")
    return -shown if _is_inverted(dicom) else shown


def rescale(header: Dataset) -> tuple[float, float]:
    """Slope and intercept. A slope of zero means none."""
    return _first(header, "RescaleSlope") or 1.0, _first(header, "RescaleIntercept") or 0.0


def padding_mask(header: Dataset, pixels: np.ndarray) -> np.ndarray | None:
    """Where the pixels are padding and not image, if the header names a padding value."""
    limits = [value for keyword in PADDING if (value := header.get(keyword)) is not None]
    if not limits or pixels.dtype.kind == "f":
        return None
    # Writers mix up US and SS here, so only the bit pattern is trusted.
    words = [int.from_bytes(value, "little") if isinstance(value, bytes) else value for value in limits]
    values = np.array(words).astype(pixels.dtype)
    return pixels == values[0] if len(values) == 1 else (pixels >= values.min()) & (pixels <= values.max())


def blacken_padding(dicom: Dicom, pixels: np.ndarray) -> np.ndarray:
    """Give padding the film's darkest value, so that it neither stretches the range nor shows as white."""
    padding = padding_mask(dicom.header, pixels)
    if padding is None or not padding.any() or padding.all():
        return pixels
    image = pixels[~padding]
    extremes = np.array([image.min(), image.max()])
    # A padding value near the image's own range stretches nothing, and saturated anatomy may have it too.
    low, high = extremes.astype(float)
    if abs(pixels.flat[padding.argmax()] - (low + high) / 2) <= 0.55 * (high - low):
        return pixels
    return np.where(padding, extremes[brightness(dicom, extremes.astype(np.float32)).argmin()], pixels)


def _is_inverted(dicom: Dicom) -> bool:
    return dicom.text("PhotometricInterpretation") == "MONOCHROME1" or dicom.text("PresentationLUTShape") == "INVERSE"


def modality_values(dicom: Dicom, stored: np.ndarray, holder: Dataset) -> np.ndarray:
    """After the modality LUT or rescale that `holder` gives: the header, or a frame's functional group."""
    if table := _table(holder, "ModalityLUTSequence"):
        return _look_up(dicom, table, stored, bool(dicom.header.get("PixelRepresentation")))
    slope, intercept = rescale(holder)
    if not _are_numbers((slope, intercept)):
        raise Refusal("corrupt_file", "The header's rescale values are not numbers")
    return stored if (slope, intercept) == (1, 0) else stored * slope + intercept


def _voi(dicom: Dicom, values: np.ndarray) -> np.ndarray:
    header = dicom.header
    if table := _table(header, "VOILUTSequence"):
        signed = bool(header.get("PixelRepresentation")) or rescale(header)[1] < 0
        return _look_up(dicom, table, values, signed and not _table(header, "ModalityLUTSequence"))
    centre, width = _first(header, "WindowCenter"), _first(header, "WindowWidth")
    if centre is None or width is None or not _are_numbers((centre, width)) or width <= 0:
        return values
    function = dicom.text("VOILUTFunction")
    if function == "SIGMOID":
        return np.tanh((values - centre) * (2 / width))
    if function != "LINEAR_EXACT":
        centre, width = centre - 0.5, width - 1
    return values.clip(centre - width / 2, centre + width / 2) if width > 0 else values


def _table(holder: Dataset, keyword: str) -> Dataset | None:
    """The sequence's first LUT. Some scanners send the sequence with an empty one."""
    return next((table for table in holder.get(keyword) or [] if table.get("LUTData")), None)


def _look_up(dicom: Dicom, table: Dataset, values: np.ndarray, signed: bool) -> np.ndarray:
    count, first, _ = (int(word) % 2**16 for word in table.LUTDescriptor)
    count = count or 2**16
    if signed and first >= 2**15:
        first -= 2**16
    entries = table.LUTData
    if isinstance(entries, bytes):
        word = "<u2" if dicom.syntax.is_little_endian else ">u2"
        entries = np.frombuffer(entries, word if len(entries) >= 2 * count else np.uint8)
    entries = np.asarray(entries, np.float32)[:count]
    # Shrunk pixels are means of stored values, so they fall between entries.
    position = (values - first).clip(0, count - 1)
    below = position.astype(np.intp)
    return entries[below] + np.diff(entries, append=entries[-1])[below] * (position - np.floor(position))


def _first(header: Dataset, keyword: str) -> float | None:
    """NaN if the element holds something other than a number."""
    try:
        return next(iter(numbers(header.get(keyword))), None)
    except (ValueError, TypeError):
        return math.nan


def _are_numbers(values: tuple[float, float]) -> bool:
    return all(abs(value) < 1e30 for value in values)
