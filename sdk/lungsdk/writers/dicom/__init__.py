"""A result as DICOM objects in its source's study: a TID 1500 report, a picture with the marks, and for CT a mask."""

from collections.abc import Sequence

import numpy as np
from PIL import Image
from pydicom import Dataset

from lungsdk.core.files import DICOM_SUFFIX
from lungsdk.core.identity import output_stem
from lungsdk.core.result import Result
from lungsdk.writers.dicom.encoding import encoded, use_character_set
from lungsdk.writers.dicom.images import capture, segmentation
from lungsdk.writers.dicom.origin import Origin
from lungsdk.writers.dicom.report import report


def dicom_results(
    result: Result, headers: Sequence[Dataset], picture: Image.Image, labels: np.ndarray | None = None
) -> dict[str, bytes]:
    """`labels` (frames, rows, columns) number the findings on the frames of `headers`, in order.

    There are none for a source that names no study. A UID of the source that is not valid is replaced by one
    that is derived from it.
    """
    if not (origin := Origin.of(result, headers, with_geometry=labels is not None)):
        return {}
    mask = None if labels is None else segmentation(origin, labels)
    made = {"report": report(origin, mask), "picture": capture(origin, picture), "mask": mask}
    stem = output_stem(result.input, origin.uid("files").encode())
    return {f"{stem}.{kind}{DICOM_SUFFIX}": _encoded(origin, dataset) for kind, dataset in made.items() if dataset}


def _encoded(origin: Origin, dataset: Dataset) -> bytes:
    origin.restore_class(dataset)
    origin.restore_names(dataset)
    use_character_set(dataset, origin.character_set)
    return encoded(dataset)
