"""What `--out` writes for CT: three views of each nodule with its outline, and one mask for the volume."""

import gzip
import io
import itertools
from pathlib import Path

import nibabel
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from lungsdk.outline import Outline
from lungsdk.outputs import output_stem, write_whole
from lungsdk.pictures import INK, NOTICE, grey_picture, label, save_png
from lungsdk.readers.nifti import RAS_TO_LPS
from lungsdk.result import Nodule, Result
from lungsdk.volume import Volume

PANEL = 384
LUNG_WINDOW_HU = (-1350, 150)
# Each view's rightward and downward direction in the patient, and the side of the patient at its left and top.
VIEWS = {
    "axial": ((1, 0, 0), (0, 1, 0), "R", "A"),
    "coronal": ((1, 0, 0), (0, 0, -1), "R", "S"),
    "sagittal": ((0, 1, 0), (0, 0, -1), "A", "S"),
}


def save_nodules(volume: Volume, outlines: dict[int, Outline], result: Result, folder: Path) -> list[Path]:
    """`outlines` are keyed by their point's number, from 1, which is also their value in the mask."""
    stem = output_stem(result.input, repr((result.source, result.findings)).encode())
    pictures = [
        save_png(_views(volume, outline, result.findings[number - 1]), folder / f"{stem}-{number}.marked.png")
        for number, outline in outlines.items()
    ]
    return [*pictures, write_whole(folder / f"{stem}.mask.nii.gz", _mask(volume, outlines))]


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


def _mask(volume: Volume, outlines: dict[int, Outline]) -> bytes:
    affine = np.vstack([volume.affine, [0, 0, 0, 1]])
    labels = np.zeros(volume.shape[::-1], np.uint8 if max(outlines) < 256 else np.uint16, order="F")
    for number, outline in outlines.items():
        reached = nibabel.affines.apply_affine(np.linalg.inv(affine), outline.points().T)
        margin = 1 + outline.window.spacing / np.linalg.norm(affine[:3, :3], axis=0)
        low, high = (
            edge.clip(0, labels.shape).astype(int) for edge in (reached.min(0) - margin, reached.max(0) + margin + 1)
        )
        voxels = np.indices(high - low).reshape(3, -1).T + low
        labels[tuple(voxels[outline.covers(nibabel.affines.apply_affine(affine, voxels).T)].T)] = number
    affine[:3] = RAS_TO_LPS @ affine[:3]
    image = nibabel.Nifti1Image(labels, affine)
    image.header.set_xyzt_units("mm")
    packed = io.BytesIO()
    with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=1, mtime=0) as stream:
        image.to_stream(stream)
    return packed.getvalue()
