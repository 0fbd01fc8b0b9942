"""Finding the chest in a film or picture, and putting right what can be put right."""

from dataclasses import dataclass, replace

import numpy as np

from lungsdk.core.errors import Refusal
from lungsdk.imaging.exposure import developed, lost_share, middle_values, with_own_window
from lungsdk.imaging.film import Acquisition, Film, to_grid
from lungsdk.imaging.perspective import project, sides
from lungsdk.tasks.cxr.framing import View, framed
from lungsdk.tasks.cxr.locator import Locator, Look

MOST_LOST = 0.03  # of the lungs, to the header's window
CROPPED_BELOW = 0.7  # of the picture's area. Many a clean film has a narrow flat border
ROTATED_FROM = 0.1  # radians


@dataclass(frozen=True)
class Chest:
    """The `image` for the detector, its `corners` in the `film`, and the locator's `look` at it."""

    image: np.ndarray
    corners: np.ndarray
    look: Look
    film: Film  # with the grey values and shutters that the detector saw
    acquisition: Acquisition
    corrections: list[str]


def find_chest(film: Film, locator: Locator) -> Chest:
    """Raises `Refusal` unless the picture holds one whole adult frontal chest. A clean film is left as it is."""
    acquisition = film.read_acquisition()
    film = developed(film, acquisition)
    if acquisition.opening is not None:
        film = _shuttered(film.whole(), acquisition.opening)
    _, _, width, height = film.region
    film = film.shrunk(locator.size)
    view = None if acquisition.develop else _under_header_window(film, acquisition, locator)
    is_rewindowed = view is None
    if view is None:
        film = with_own_window(film, acquisition)
        view = _framed(film, locator)

    across, down = view.corners[1] - view.corners[0]
    is_bordered = sides(view.corners).prod() < CROPPED_BELOW * width * height
    done = {
        "cropped": view.is_cut_out or is_bordered or acquisition.opening is not None,
        "rotated": abs(np.arctan2(down, across)) >= ROTATED_FROM,
        "inverted": view.is_inverted,
        "window": is_rewindowed,
    }
    return Chest(view.image, view.corners, view.look, film, acquisition, [name for name in done if done[name]])


def _framed(film: Film, locator: Locator) -> View:
    return framed(film, to_grid(film, locator.size), locator)


def _shuttered(film: Film, opening: np.ndarray) -> Film:
    """Black outside the opening, which makes a rectangular shutter a flat border."""
    shown = film.pixels[opening]
    extremes = np.array([shown.min(), shown.max()])
    black = extremes[film.apply_luts(extremes.astype(np.float32)).argmin()]
    return replace(film, pixels=np.where(opening, film.pixels, black))


def _under_header_window(film: Film, acquisition: Acquisition, locator: Locator) -> View | None:
    """None where the window loses the lungs' values."""
    try:
        view = _framed(film, locator)
    except Refusal:
        if acquisition.unwindowed and lost_share(film.apply_luts, middle_values(film.pixels)) > MOST_LOST:
            return None
        raise
    if acquisition.unwindowed and lost_share(film.apply_luts, _lung_values(film, view)) > MOST_LOST:
        return None
    return view


def _lung_values(film: Film, view: View) -> np.ndarray:
    """One of the shrunk film's values for each cell of lung."""
    cells = np.argwhere(view.look.lungs)[:, ::-1]
    if not len(cells):
        return middle_values(film.pixels)
    x0, y0, x1, y1 = film.region
    points = project(view.corners, (cells + 0.5) / len(view.look.lungs))
    places = (points - [x0, y0]) / [x1 - x0, y1 - y0] * film.pixels.shape[::-1]
    columns, rows = places.astype(int).T
    return film.pixels[rows.clip(0, len(film.pixels) - 1), columns.clip(0, film.pixels.shape[1] - 1)]
