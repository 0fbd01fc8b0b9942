"""From a click to a measured nodule: centre the window on it, and widen the window until the nodule fits."""

from dataclasses import dataclass

import numpy as np

from lungsdk.errors import Refusal
from lungsdk.outline import Outline
from lungsdk.volume import Volume
from lungsdk.window import SPACINGS, Window, graph_inputs
from lungsdk_runtimes import Session

MAX_THICKNESS_MM = 5.0
THIN_MM = 3.0  # on thicker slices, a nodule must span two of them
SMALLEST_MASS_VOXELS = 15  # what is smaller in a coarse window would have been found in a finer one
FOUND, FOUND_MASS = 0.5, 0.9  # the first is set for the faintest nodules, and a mass is never faint
RECENTRINGS = 2
ROUNDING_MM = 0.05


@dataclass(frozen=True)
class Look:
    """What the graph made of one window."""

    outline: Outline | None
    hu: np.ndarray
    found: float
    score: float


@dataclass(frozen=True)
class Measured:
    outline: Outline
    mean_hu: float
    score: float


def measure(run: Session, volume: Volume, click: np.ndarray) -> Measured:
    """Raises `Refusal` if there is nothing at `click` that can be measured."""
    check_contains(volume, click)
    coarseness = volume.coarseness(click)
    if coarseness > MAX_THICKNESS_MM + ROUNDING_MM:
        raise Refusal(
            "thick_slices", f"The slices are {coarseness:.3g} mm thick or apart, and the limit is {MAX_THICKNESS_MM:g}"
        )
    _check_is_hounsfield(volume, click)

    outline, look = _fitted(run, volume, click)
    _check_is_within_scan(volume, outline)
    if coarseness > THIN_MM + ROUNDING_MM and outline.diameter_mm < 2 * coarseness:
        raise Refusal("thick_slices", f"Slices of {coarseness:.3g} mm are too thick for a nodule this small")
    return Measured(outline, float(look.hu[outline.mask].mean()), look.score)


def check_contains(volume: Volume, click: np.ndarray) -> None:
    if not volume.contains(click):
        ends = volume.origins[[0, -1], None] + np.array([[0, 0], volume.shape[1:]]) @ volume.steps
        spans = (
            f"{axis} {low:.0f} to {high:.0f}"
            for axis, low, high in zip("xyz", ends.min((0, 1)), ends.max((0, 1)), strict=True)
        )
        raise Refusal("outside_volume", f"The point lies outside the volume, which spans {', '.join(spans)}")


def _fitted(run: Session, volume: Volume, click: np.ndarray) -> tuple[Outline, Look]:
    overflowed, doubted = False, None
    for spacing in SPACINGS:
        look = _look(run, volume, Window.around(click, spacing), click)
        if look.outline is None or not (overflowed or look.found >= (FOUND if spacing == SPACINGS[0] else FOUND_MASS)):
            doubted = doubted or look.outline
            continue
        outline = look.outline
        for _ in range(RECENTRINGS):
            window = Window.around(outline.centre, spacing)
            if window == outline.window or not (again := _look(run, volume, window, click)).outline:
                break
            outline, look = again.outline, again
        if not outline.fits:
            overflowed = True
        elif spacing == SPACINGS[0] or overflowed or outline.diameter_mm >= SMALLEST_MASS_VOXELS * spacing:
            return outline, look
    if overflowed:
        raise Refusal("nodule_cut_off", "The mass is too large to outline, or has no clear edge")
    if doubted:  # past the end of a scan its last slice goes on, which makes half a nodule look like a vessel
        _check_is_within_scan(volume, doubted)
    raise Refusal("no_nodule", "No nodule was found at this point")


def _look(run: Session, volume: Volume, window: Window, click: np.ndarray) -> Look:
    hu = volume.sample(window.points())
    outputs = run(graph_inputs(hu, window.spacing))
    outline = Outline.nearest(window, outputs["mask"][0, 0], click)
    return Look(outline, hu, float(outputs["found"][0]), float(outputs["score"][0]))


def _check_is_within_scan(volume: Volume, outline: Outline) -> None:
    half_step = volume.affine[:, 2:3] / 2
    if not all(volume.contains(outline.points() + step).all() for step in (half_step, -half_step)):
        raise Refusal(
            "nodule_cut_off", "What lies at this point reaches the edge of the scan, so its size is not known"
        )


def _check_is_hounsfield(volume: Volume, click: np.ndarray) -> None:
    """Any slice through a chest crosses air or fat. One without is MRI, is normalised, or lost its intercept."""
    index, sparse = int(volume.indices(click)[0]), slice(None, None, 4)
    if volume.block(slice(index, index + 1), sparse, sparse).min() > -50:
        raise Refusal(
            "not_hounsfield", "The slice at this point holds no air or lung, so its values are not those of a chest CT"
        )
