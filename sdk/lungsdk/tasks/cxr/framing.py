"""Where the film lies in a picture: look at all of it, look closer until the corners hold still, and cut it out."""

from dataclasses import dataclass

import numpy as np

from lungsdk.core.errors import Refusal
from lungsdk.imaging.borders import Region
from lungsdk.imaging.exposure import grain
from lungsdk.imaging.film import Film, Grid
from lungsdk.imaging.moire import without_moire
from lungsdk.imaging.perspective import SQUARE, corners_of, is_plausible, project, sides
from lungsdk.imaging.shrinking import MIN_SIDE
from lungsdk.imaging.straightening import straightened
from lungsdk.tasks.cxr.locator import Locator, Look, content_refusal

CLOSER_LOOKS = 3
STILL = 0.015  # of the view: corners that move less than this in a closer look are final
ASTRAY = 0.15  # corners that still move this far in the last look are no film's
MIN_SHORT_SIDE = 160
TOO_SMALL_REMEDY = "Export it at its original size, or photograph it again from closer."
GRAINY_REMEDY = "Take it again on a brighter light box and from closer, or export the original file."


@dataclass(frozen=True)
class View:
    """A square `image`, its `corners` in the picture's pixels, and the locator's `look` at it."""

    image: np.ndarray
    corners: np.ndarray
    is_inverted: bool
    look: Look
    is_cut_out: bool = False

    @property
    def shows_negative_film(self) -> bool:
        """Whether the film is a negative in the picture itself."""
        return self.is_inverted != self.look.is_negative


def framed(film: Film, grid: Grid, locator: Locator) -> View:
    """The film upright and with bones white, but never mirrored. Raises `Refusal` unless it is an adult's chest."""
    frame = corners_of(grid.region)
    _check_size(frame)
    view = View(grid.image, frame, False, locator.look(grid.image))
    if view.look.has_several_chests or _fills(view, locator):
        view.look.check_content()  # another look could only give what is no chest a second chance
    if view.look.turn or view.look.is_negative:
        view = _righted(view, locator)
    if not _fills(view, locator):
        view = _cut_out(film.whole(), grid.region, view, locator)
    view.look.check_content()
    if view.look.turn or view.look.is_negative:
        raise content_refusal("not_frontal_chest")
    if view.look.child >= locator.settings.child:
        raise Refusal("too_young", "The chest looks like a child's, and the model is for adults")
    if grain(view.image) > locator.settings.most_grain:
        raise Refusal("poor_exposure", "The picture is too grainy to show a small nodule", GRAINY_REMEDY)
    return view


def _fills(view: View, locator: Locator) -> bool:
    return bool(np.abs(view.look.corners - SQUARE[np.arange(4) - view.look.turn]).max() <= locator.settings.tolerance)


def _righted(whole: View, locator: Locator) -> View:
    """The whole picture turned and inverted, which loses nothing."""
    turn, is_negative = whole.look.turn, whole.look.is_negative
    image = np.ascontiguousarray(np.rot90(1 - whole.image if is_negative else whole.image, -turn))
    return View(image, whole.corners[np.arange(4) - turn], is_negative, locator.look(image))


def _cut_out(film: Film, region: Region, whole: View, locator: Locator) -> View:
    """Or else `whole`, if a closer look shows that the film fills it after all."""
    margin, view = locator.settings.margin, whole
    for _ in range(CLOSER_LOOKS):
        corners = project(_film_in(view, region), SQUARE * (1 + 2 * margin) - margin)
        image = straightened(film, region, corners, view.shows_negative_film, locator.size)
        view = View(image, corners, view.shows_negative_film, locator.look(image))
        if (moved := np.abs(view.look.corners - (SQUARE + margin) / (1 + 2 * margin)).max()) < STILL:
            break
    corners = _film_in(view, region)
    offsets = np.abs(corners - whole.corners) / np.ptp(whole.corners, axis=0)
    if offsets.max() <= locator.settings.tolerance and view.shows_negative_film == whole.is_inverted:
        return whole
    view.look.check_content()  # with its margin, this view shows a lung that the corners would cut
    if moved > ASTRAY:
        raise content_refusal("not_frontal_chest")
    _check_size(corners)
    image = without_moire(straightened(film, region, corners, view.shows_negative_film, locator.size))
    return View(image, corners, view.shows_negative_film, locator.look(image), is_cut_out=True)


def _film_in(view: View, region: Region) -> np.ndarray:
    """The film's corners in the picture's pixels."""
    corners = project(view.corners, view.look.corners)
    centre = corners.mean(0)
    if not (is_plausible(corners) and (centre > region[:2]).all() and (centre < region[2:]).all()):
        view.look.check_content()
        raise content_refusal("not_frontal_chest")
    return corners


def _check_size(corners: np.ndarray) -> None:
    width, height = np.rint(sides(corners)).astype(int).tolist()
    if max(width, height) < MIN_SIDE or min(width, height) < MIN_SHORT_SIDE:
        cause = f"The film spans only {width} x {height} pixels, too few to show a nodule"
        raise Refusal("too_small", cause, TOO_SMALL_REMEDY)
