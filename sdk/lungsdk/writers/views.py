"""An outlined nodule in three orthogonal views."""

import itertools

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from lungsdk.core.result import NOTICE
from lungsdk.imaging.outline import Outline
from lungsdk.imaging.volume import Volume
from lungsdk.writers.pictures import INK, grey_picture, label

PANEL = 384
LUNG_WINDOW_HU = (-1350, 150)
# Each view's rightward and downward direction in the patient, and the side of the patient at its left and top.
VIEWS = {
    "axial": ((1, 0, 0), (0, 1, 0), "R", "A"),
    "coronal": ((1, 0, 0), (0, 0, -1), "R", "S"),
    "sagittal": ((0, 1, 0), (0, 0, -1), "A", "S"),
}


def three_views(volume: Volume, outline: Outline, caption: str) -> Image.Image:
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
    label(draw, (6, PANEL - 22), f"{caption}. {NOTICE}.", font)
    return picture
