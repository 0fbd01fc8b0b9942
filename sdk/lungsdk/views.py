"""What `--out` writes for CT: three views of each nodule with its outline, and one mask for the volume."""

import gzip
import io
import itertools
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from lungsdk.outline import Outline
from lungsdk.outputs import output_stem, write_whole
from lungsdk.pictures import INK, NOTICE, captioned, grey_picture, label, save_png
from lungsdk.readers.dicom import Dicom
from lungsdk.readers.nifti import RAS_TO_LPS
from lungsdk.result import Nodule, Result
from lungsdk.volume import Volume

PANEL = 384
MOST_VIEWS = 20  # in the DICOM picture; the report and the segmentation hold every nodule
LUNG_WINDOW_HU = (-1350, 150)
# Each view's rightward and downward direction in the patient, and the side of the patient at its left and top.
VIEWS = {
    "axial": ((1, 0, 0), (0, 1, 0), "R", "A"),
    "coronal": ((1, 0, 0), (0, 0, -1), "R", "S"),
    "sagittal": ((0, 1, 0), (0, 0, -1), "A", "S"),
}


def save_nodules(volume: Volume, outlines: dict[int, Outline], result: Result, folder: Path, dicom: bool) -> list[Path]:
    """`outlines` are keyed by their point's number, from 1, which is also their value in the mask."""
    stem = output_stem(result.input, repr((result.source, result.findings)).encode())
    views = {number: _views(volume, outline, result.findings[number - 1]) for number, outline in outlines.items()}
    files = [save_png(picture, folder / f"{stem}-{number}.marked.png") for number, picture in views.items()]
    files += [write_whole(folder / f"{stem}.mask.nii.gz", _nifti(volume, outlines))] if outlines else []
    return files + (_save_dicom(volume, outlines, list(views.values()), result, folder) if dicom else [])


def _save_dicom(
    volume: Volume, outlines: dict[int, Outline], views: list[Image.Image], result: Result, folder: Path
) -> list[Path]:
    from lungsdk.dicom_out import save_dicom

    if not volume.header:
        return []
    stacked = [np.asarray(each.convert("RGB")) for each in views[:MOST_VIEWS]]
    picture = Image.fromarray(np.vstack(stacked)) if views else captioned(None, result)
    labels = _labels(volume, outlines, volume.origins)
    touched = np.flatnonzero(labels.any((1, 2))).tolist()
    if not touched:
        return save_dicom(result, [volume.header(0)[0]], picture, folder)
    headers = [volume.header(index)[0] for index in touched]
    if (frames := Dicom(headers[0]).frames) > 1:  # one enhanced instance, in its own order
        ordered = np.zeros((frames, *volume.shape[1:]), labels.dtype)
        ordered[[volume.header(index)[1] for index in touched]] = labels[touched]
        return save_dicom(result, headers[:1], picture, folder, ordered)
    return save_dicom(result, headers, picture, folder, labels[touched])


def _views(volume: Volume, outline: Outline, nodule: Nodule) -> Image.Image:
    width_mm = max(48, 2 * outline.diameter_mm)
    down, right = (np.indices((PANEL, PANEL)) + 0.5 - PANEL / 2) * width_mm / PANEL
    planes = [np.multiply.outer(across, right) + np.multiply.outer(along, down) for across, along, *_ in VIEWS.values()]
    planes = [plane + outline.centre[:, None, None] for plane in planes]
    hu = np.hstack([np.where(volume.contains(plane).T, volume.sample(plane), LUNG_WINDOW_HU[0]) for plane in planes])
    picture = grey_picture(hu, *LUNG_WINDOW_HU)
    inside = Image.fromarray(np.hstack([outline.covers(plane) for plane in planes])).convert("L")
    edge = np.asarray(inside.filter(ImageFilter.MaxFilter(5))) > np.asarray(inside)
    picture.paste(INK, mask=Image.fromarray(edge))

    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(14)
    for left, (name, (*_, left_side, top_side)) in zip(itertools.count(0, PANEL), VIEWS.items()):
        draw.line((left, 0, left, PANEL), 0, 3)
        for at, text in (((6, 4), name), ((6, PANEL // 2), left_side), ((PANEL // 2, 4), top_side)):
            label(draw, (left + at[0], at[1]), text, font)
    label(draw, (6, PANEL - 22), f"{nodule}. {NOTICE}.", font)
    return picture


def _labels(volume: Volume, outlines: dict[int, Outline], origins: np.ndarray) -> np.ndarray:
    """Each voxel's nodule number, on slices that start at `origins`."""
    labels = np.zeros(volume.shape, np.uint8 if max(outlines, default=0) < 256 else np.uint16)
    even = replace(volume, origins=origins)
    for number, outline in outlines.items():
        reached = even.indices(outline.points())
        margin = 1 + outline.window.spacing / np.linalg.norm(volume.affine[:, 2::-1], axis=0)
        low, high = (
            edge.clip(0, labels.shape).astype(int) for edge in (reached.min(1) - margin, reached.max(1) + margin + 1)
        )
        voxels = np.indices(high - low).reshape(3, -1).T + low
        labels[tuple(voxels[outline.covers((origins[voxels[:, 0]] + voxels[:, 1:] @ volume.steps).T)].T)] = number
    return labels


def _nifti(volume: Volume, outlines: dict[int, Outline]) -> bytes:
    labels = _labels(volume, outlines, np.linspace(volume.origins[0], volume.origins[-1], volume.shape[0]))
    image = nibabel.Nifti1Image(labels.T, np.vstack([RAS_TO_LPS @ volume.affine, [0, 0, 0, 1]]))
    image.header.set_xyzt_units("mm")
    packed = io.BytesIO()
    with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=1, mtime=0) as stream:
        image.to_stream(stream)
    return packed.getvalue()
