"""From a click to a measured nodule: centre the window on it, and widen the window until the nodule fits."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from lungsdk.core.errors import Refusal
from lungsdk.imaging.hounsfield import has_intercept_twice, is_windowed, lacks_intercept
from lungsdk.imaging.outline import Outline, OutlineSettings
from lungsdk.imaging.volume import Volume
from lungsdk.imaging.window import Window, graph_inputs
from lungsdk_runtimes import Session

MAX_THICKNESS_MM = 5.0
THIN_MM = 3.0  # on thicker slices, a nodule must span two of them
RECENTRINGS = 2
ROUNDING_MM = 0.05


class CtSettings(Struct, frozen=True):
    hu_range: tuple[float, float]  # what the graph takes as 0 to 1
    # A voxel's side, finest first. A nodule that overflows one window is measured in the next.
    spacings_mm: Annotated[tuple[float, ...], Meta(min_length=1)]
    found: float  # how sure the graph must be of a nodule in the finest window
    found_mass: float  # and in any other, since a mass is never faint
    smallest_mass_voxels: float  # what is smaller in a coarse window would have been found in a finer one
    outline: OutlineSettings


@dataclass(frozen=True)
class Segmentation:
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


@dataclass(frozen=True)
class Measurer:
    run: Session
    settings: CtSettings

    def measure(self, volume: Volume, click: np.ndarray) -> Measured:
        """Raises `Refusal` if there is nothing at `click` that can be measured."""
        check_contains(volume, click)
        coarseness = volume.coarseness(click)
        if coarseness > MAX_THICKNESS_MM + ROUNDING_MM:
            cause = f"The slices are {coarseness:.3g} mm thick or apart, and the limit is {MAX_THICKNESS_MM:g}"
            raise Refusal("thick_slices", cause)
        _check_is_hounsfield(volume, click)

        outline, segmented = self._fitted(volume, click)
        _check_is_within_scan(volume, outline)
        if coarseness > THIN_MM + ROUNDING_MM and outline.diameter_mm < 2 * coarseness:
            raise Refusal("thick_slices", f"Slices of {coarseness:.3g} mm are too thick for a nodule this small")
        return Measured(outline, float(segmented.hu[outline.mask].mean()), segmented.score)

    def _fitted(self, volume: Volume, click: np.ndarray) -> tuple[Outline, Segmentation]:
        settings, overflowed, doubted = self.settings, False, None
        for spacing in settings.spacings_mm:
            is_finest = spacing == settings.spacings_mm[0]
            segmented = self._segment(volume, Window.around(click, spacing), click)
            is_found = overflowed or segmented.found >= (settings.found if is_finest else settings.found_mass)
            if segmented.outline is None or not is_found:
                doubted = doubted or segmented.outline
                continue
            outline = segmented.outline
            for _ in range(RECENTRINGS):
                window = Window.around(outline.centre, spacing)
                if window == outline.window or not (again := self._segment(volume, window, click)).outline:
                    break
                outline, segmented = again.outline, again
            if not outline.fits:
                overflowed = True
            elif is_finest or overflowed or outline.diameter_mm >= settings.smallest_mass_voxels * spacing:
                return outline, segmented
        if overflowed:
            raise Refusal("nodule_cut_off", "The mass is too large to outline, or has no clear edge")
        if doubted:  # past the end of a scan its last slice goes on, which makes half a nodule look like a vessel
            _check_is_within_scan(volume, doubted)
        raise Refusal("no_nodule", "No nodule was found at this point")

    def _segment(self, volume: Volume, window: Window, click: np.ndarray) -> Segmentation:
        hu = volume.sample(window.points())
        outputs = self.run(graph_inputs(hu, window.spacing, self.settings.hu_range))
        outline = Outline.nearest(window, outputs["mask"][0, 0], click, self.settings.outline)
        return Segmentation(outline, hu, float(outputs["found"][0]), float(outputs["score"][0]))


def check_contains(volume: Volume, click: np.ndarray) -> None:
    if not volume.contains(click):
        ends = volume.origins[[0, -1], None] + np.array([[0, 0], volume.shape[1:]]) @ volume.steps
        spans = (
            f"{axis} {low:.0f} to {high:.0f}"
            for axis, low, high in zip("xyz", ends.min((0, 1)), ends.max((0, 1)), strict=True)
        )
        raise Refusal("outside_volume", f"The point lies outside the volume, which spans {', '.join(spans)}")


def _check_is_within_scan(volume: Volume, outline: Outline) -> None:
    half_step = volume.affine[:, 2:3] / 2
    if not all(volume.contains(outline.points() + step).all() for step in (half_step, -half_step)):
        raise Refusal(
            "nodule_cut_off", "What lies at this point reaches the edge of the scan, so its size is not known"
        )


def _check_is_hounsfield(volume: Volume, click: np.ndarray) -> None:
    """Any slice through a chest crosses air or fat. One without is MRI, is normalised, or lost its intercept."""
    index, sparse = int(volume.indices(click)[0]), slice(None, None, 4)
    values = volume.block(slice(index, index + 1), sparse, sparse)
    if values.min() > -50:
        raise Refusal(
            "not_hounsfield", "The slice at this point holds no air or lung, so its values are not those of a chest CT"
        )
    if lacks_intercept(values):
        raise Refusal("not_hounsfield", "The values are about 1,000 too high, as if the rescale intercept were lost")
    if has_intercept_twice(values):
        raise Refusal("not_hounsfield", "The values are about 1,000 too low, as if the intercept were applied twice")
    if is_windowed(values):
        raise Refusal("not_hounsfield", "The values are clipped to a window that leaves out the lung")
