"""What `--out` writes for CT: three views of each nodule with its outline, and one mask for the volume."""

import numpy as np
from PIL import Image

from lungsdk.core.files import MASK_SUFFIX, PICTURE_SUFFIX
from lungsdk.core.identity import identity_text, output_stem
from lungsdk.core.result import Result
from lungsdk.imaging.outline import Outline, label_map
from lungsdk.imaging.volume import Volume
from lungsdk.readers.dicom.instance import Dicom
from lungsdk.writers.nifti import nifti_mask
from lungsdk.writers.pictures import as_png, captioned
from lungsdk.writers.views import three_views

MOST_VIEWS = 20  # in the DICOM picture; the report and the segmentation hold every nodule


def render_nodules(volume: Volume, outlines: dict[int, Outline], result: Result, dicom: bool) -> dict[str, bytes]:
    """`outlines` are keyed by their point's number, from 1, which is also their value in the mask."""
    stem = output_stem(result.input, identity_text((result.source, result.findings)).encode())
    views = {number: three_views(volume, each, str(result.findings[number - 1])) for number, each in outlines.items()}
    files = {f"{stem}-{number}{PICTURE_SUFFIX}": as_png(picture) for number, picture in views.items()}
    if outlines:
        files[stem + MASK_SUFFIX] = nifti_mask(volume, outlines)
    if dicom:
        files |= _dicom(volume, outlines, list(views.values()), result)
    return files


def _dicom(volume: Volume, outlines: dict[int, Outline], views: list[Image.Image], result: Result) -> dict[str, bytes]:
    from lungsdk.writers.dicom import dicom_results

    if not volume.header:
        return {}
    stacked = [np.asarray(each.convert("RGB")) for each in views[:MOST_VIEWS]]
    picture = Image.fromarray(np.vstack(stacked)) if views else captioned(None, result)
    labels = label_map(volume, outlines, volume.origins)
    touched = np.flatnonzero(labels.any((1, 2))).tolist()
    if not touched:
        return dicom_results(result, [volume.header(0)[0]], picture)
    headers = [volume.header(index)[0] for index in touched]
    if (frames := Dicom(headers[0]).frames) > 1:  # one enhanced instance, in its own order
        ordered = np.zeros((frames, *volume.shape[1:]), labels.dtype)
        ordered[[volume.header(index)[1] for index in touched]] = labels[touched]
        return dicom_results(result, headers[:1], picture, ordered)
    return dicom_results(result, headers, picture, labels[touched])
