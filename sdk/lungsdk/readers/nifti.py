"""A NIfTI file as a CT volume."""

from collections.abc import Sequence
from pathlib import Path

import nibabel
import numpy as np

from lungsdk.core.errors import Refusal, refusing_damage
from lungsdk.imaging.volume import Volume
from lungsdk.readers.file_types import check_file_size

RAS_TO_LPS = np.diag([-1.0, -1, 1])  # its own inverse
MILLIMETRES = {"meter": 1000, "micron": 0.001}


def read_nifti(path: Path) -> Volume:
    check_file_size(path)
    image = nibabel.load(path, mmap=False)
    assert isinstance(image, nibabel.Nifti1Image)
    header, shape = image.header, image.shape
    if len(shape) < 3 or max(shape[3:], default=1) > 1 or header.get_data_dtype().kind not in "iuf":
        raise Refusal("no_series", "The NIfTI file does not hold one grey volume")
    if not header["sform_code"] and not header["qform_code"]:
        raise Refusal("bad_geometry", "The NIfTI file does not say how it lies in the patient")

    def read(indices: Sequence[int]) -> list[np.ndarray]:
        with refusing_damage():
            slab = np.asarray(image.dataobj[:, :, indices[0] : indices[-1] + 1]).reshape(*shape[:2], -1).T
            return [slab[index - indices[0]] for index in indices]

    affine = RAS_TO_LPS @ image.affine[:3] * MILLIMETRES.get(header.get_xyzt_units()[0], 1)
    return Volume.from_affine(shape[2::-1], affine, read)
