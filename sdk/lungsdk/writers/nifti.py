"""A volume's nodules as a NIfTI label map."""

import gzip
import io

import nibabel
import numpy as np

from lungsdk.imaging.outline import Outline, label_map
from lungsdk.imaging.volume import Volume
from lungsdk.readers.nifti import RAS_TO_LPS


def nifti_mask(volume: Volume, outlines: dict[int, Outline]) -> bytes:
    """Gzipped. NIfTI cannot hold uneven spacing, so the slices are spread evenly over the same extent."""
    labels = label_map(volume, outlines, np.linspace(volume.origins[0], volume.origins[-1], volume.shape[0]))
    image = nibabel.Nifti1Image(labels.T, np.vstack([RAS_TO_LPS @ volume.affine, [0, 0, 0, 1]]))
    image.header.set_xyzt_units("mm")
    packed = io.BytesIO()
    with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=1, mtime=0) as stream:
        image.to_stream(stream)
    return packed.getvalue()
