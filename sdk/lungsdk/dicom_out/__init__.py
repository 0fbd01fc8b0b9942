"""A result as DICOM objects in its source's study: a TID 1500 report, a picture with the marks, and for CT a mask."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from pydicom import Dataset

from lungsdk.dicom_out.images import capture, segmentation
from lungsdk.dicom_out.origin import Origin
from lungsdk.dicom_out.report import report
from lungsdk.inputs import DICOM_SUFFIX
from lungsdk.outputs import output_stem, write_whole
from lungsdk.result import Result


def save_dicom(
    result: Result,
    headers: Sequence[Dataset],
    picture: Image.Image,
    folder: Path,
    labels: np.ndarray | None = None,
) -> list[Path]:
    """`labels` (frames, rows, columns) number the findings on the frames of `headers`, in order.

    Nothing is written for a source that names no study, series, instance or class to refer to.
    """
    if not (origin := Origin.of(result, headers, with_geometry=labels is not None)):
        return []
    mask = None if labels is None else segmentation(origin, labels)
    made = {"report": report(origin, mask), "picture": capture(origin, picture), "mask": mask}
    stem = output_stem(result.input, origin.uid("files").encode())
    return [
        _save(origin, dataset, folder / f"{stem}.{kind}{DICOM_SUFFIX}") for kind, dataset in made.items() if dataset
    ]


def _save(origin: Origin, dataset: Dataset, path: Path) -> Path:
    origin.restore_class(dataset)
    encoded = io.BytesIO()
    dataset.save_as(encoded, enforce_file_format=True)
    return write_whole(path, encoded.getvalue())
