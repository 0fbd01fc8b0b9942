"""A NIfTI file as a CT volume."""

from collections.abc import Sequence
from pathlib import Path

import nibabel
import numpy as np

from lungsdk.core.errors import Refusal, refusing_damage
from lungsdk.imaging.volume import Volume

RAS_TO_LPS = np.diag([-1.0, -1, 1])  # its own inverse
MILLIMETRES = {"meter": 1000, "micron": 0.001}
SIZE_TOLERANCE = 0.005
DIRECTION_TOLERANCE = 0.01  # in radians. A quaternion in float32 is this coarse near a half turn
ORIGIN_TOLERANCE_MM = 1


def read_nifti(path: Path) -> Volume:
    image = nibabel.load(path, mmap=False)
    if not isinstance(image, nibabel.Nifti1Pair):
        raise Refusal("bad_geometry", "An Analyze file does not say how it lies in the patient")
    header, shape = image.header, image.shape
    if len(shape) < 3 or max(shape[3:], default=1) > 1 or header.get_data_dtype().kind not in "iuf":
        raise Refusal("no_series", "The NIfTI file does not hold one grey volume")
    if not header["sform_code"] and not header["qform_code"]:
        raise Refusal("bad_geometry", "The NIfTI file does not say how it lies in the patient")
    header_file = image.file_map.get("header", image.file_map["image"])
    with header_file.get_prepare_fileobj("rb") as file:  # as written: loading turns a size of 0 into 1
        _check_voxel_sizes(type(header).from_fileobj(file, check=False))
    _check_forms_agree(header)

    def read(indices: Sequence[int]) -> list[np.ndarray]:
        with refusing_damage():
            slab = np.asarray(image.dataobj[:, :, indices[0] : indices[-1] + 1]).reshape(*shape[:2], -1).T
            return [slab[index - indices[0]] for index in indices]

    affine = RAS_TO_LPS @ image.affine[:3] * MILLIMETRES.get(header.get_xyzt_units()[0], 1)
    return Volume.from_affine(shape[2::-1], affine, read)


def _check_voxel_sizes(header: nibabel.Nifti1Header) -> None:
    """Programs differ in whether they believe pixdim or the sform, so a file is measured only where both agree."""
    pixdim = np.abs(header["pixdim"][1:4])
    if not header["sform_code"]:
        if not pixdim.all():
            raise Refusal("bad_geometry", "The NIfTI file does not give the size of its voxels")
        return
    if not header["qform_code"] and np.isin(pixdim, (0, 1)).all():  # never filled in
        return
    axes = header.get_sform()[:3, :3]
    lengths = np.linalg.norm(axes, axis=0)
    heights = np.abs(np.diag(np.linalg.qr(axes).R))  # under a tilted gantry, pixdim may hold either
    if not any(np.allclose(sizes, pixdim, rtol=SIZE_TOLERANCE) for sizes in (lengths, heights)):
        by_sform, by_pixdim = (" x ".join(f"{size:.4g}" for size in sizes) for sizes in (lengths, pixdim))
        raise Refusal("bad_geometry", f"The NIfTI file's sform gives voxels of {by_sform}, and its pixdim {by_pixdim}")


def _check_forms_agree(header: nibabel.Nifti1Header) -> None:
    """Otherwise a point would mean one place in the program where it was clicked, and another here."""
    if not (header["sform_code"] and header["qform_code"]):
        return
    sform, qform = header.get_sform()[:3], header.get_qform()[:3]
    by_sform, by_qform = (form[:, :3] / np.linalg.norm(form[:, :3], axis=0) for form in (sform, qform))
    shear = np.abs(by_sform.T @ by_sform - np.eye(3)).max()  # which a qform cannot hold
    is_turned = np.abs(by_sform - by_qform).max() > DIRECTION_TOLERANCE + 1.5 * shear
    if is_turned or np.linalg.norm(sform[:, 3] - qform[:, 3]) > ORIGIN_TOLERANCE_MM:
        raise Refusal("bad_geometry", "The NIfTI file's sform and qform place it differently in the patient")
