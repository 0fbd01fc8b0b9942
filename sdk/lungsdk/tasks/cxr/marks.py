"""From the detector's boxes on a straightened chest to marks in the input's own pixels."""

import numpy as np

from lungsdk.core.errors import Refusal
from lungsdk.core.findings import ChestMark
from lungsdk.imaging.perspective import corners_of, project
from lungsdk.tasks.cxr.finding import Chest
from lungsdk.tasks.cxr.locator import LocatorSettings, Look

ZONES = ("upper", "middle", "lower")
MIDLINE = 0.04  # of the lungs' width: this near their middle, a mark has no side


def uncovered(
    look: Look, boxes: np.ndarray, scores: list[float], threshold: float, limits: LocatorSettings
) -> list[int]:
    """The places of the `boxes` (n, 4) that are clear of glare and labels.

    Either could hide a nodule, or be one that the locator has mistaken. So where they lie on a lung, the answer is
    "flagged" for a mark elsewhere, or else a refusal.
    """
    if not look.covered.any():
        return list(range(len(scores)))
    share = look.covered[look.lungs].mean() if look.lungs.any() else 0
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    cells = (centres * len(look.covered)).astype(int).tolist()
    is_covered = np.array([look.covered[max(0, y - 1) : y + 2, max(0, x - 1) : x + 2].any() for x, y in cells])
    is_strong, lungs = np.array(scores) >= threshold, look.lung_box()
    is_on_chest = ((centres >= lungs[:2]) & (centres <= lungs[2:])).all(1)
    may_hide_one = look.is_lung_surely_covered or (is_strong & is_covered & is_on_chest).any()
    is_flagged = (is_strong & ~is_covered).any()
    if share > limits.most_covered or is_covered.all() or (may_hide_one and not is_flagged):
        raise Refusal("obscured", "Glare, writing or a label hides part of a lung")
    return np.flatnonzero(~is_covered).tolist()


def chest_mark(chest: Chest, box: np.ndarray, score: float, limits: LocatorSettings) -> ChestMark:
    """`box` is in shares of the chest's image."""
    corners = project(chest.corners, corners_of(box.astype(float)))
    x0, y0, x1, y1 = chest.film.region
    upright = np.append(corners.min(0), corners.max(0)).clip([x0, y0] * 2, [x1, y1] * 2)
    lungs = chest.look.lung_box()
    across, down = ((box[:2] + box[2:]) / 2 - lungs[:2]) / (lungs[2:] - lungs[:2])
    side, size_mm = _side_at_right(chest, limits.side), None
    if across < 0.5 and side:
        side = "right" if side == "left" else "left"
    if spacing := chest.acquisition.spacing_mm:
        size_mm = round(float(np.hypot(*((corners[[1, 3]] - corners[0]) * spacing).T).max()), 1)
    return ChestMark(
        box=np.rint(upright).astype(int).tolist(),
        score=score,
        side=side if abs(across - 0.5) > MIDLINE else None,
        zone=ZONES[int(np.clip(down * len(ZONES), 0, len(ZONES) - 1))],
        size_mm=size_mm,
    )


def _side_at_right(chest: Chest, sure: float) -> str | None:
    """The patient's side that lies on the image's right.

    A heart on the image's left is no evidence alone: the film may be seen from behind, or the heart may lie so.
    """
    stated = None if "rotated" in chest.corrections else chest.acquisition.side_at_right
    is_heart_at_left, is_heart_at_right = chest.look.mirrored >= sure, chest.look.mirrored <= 1 - sure
    if stated == "right":
        return None if is_heart_at_right else "right"
    if stated == "left":
        return None if is_heart_at_left else "left"
    return "left" if is_heart_at_right else None
