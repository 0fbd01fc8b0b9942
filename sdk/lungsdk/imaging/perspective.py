"""Four corners in a picture, and the square that they are a view of.

Corners are (4, 2) as x and y: the film's top left, top right, bottom right and bottom left.
"""

import numpy as np

SQUARE = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])


def corners_of(box: np.ndarray | tuple[float, ...]) -> np.ndarray:
    """Of x0, y0, x1, y1."""
    return np.array(box, float)[[[0, 1], [2, 1], [2, 3], [0, 3]]]


def homography(corners: np.ndarray) -> np.ndarray:
    """The matrix (3, 3) that takes the unit square to convex `corners` (Heckbert, 1989)."""
    top_left, top_right, bottom_right, bottom_left = corners
    right, bottom = top_right - bottom_right, bottom_left - bottom_right
    skew = top_left - top_right + bottom_right - bottom_left
    across, down = np.array([_cross(skew, bottom), _cross(right, skew)]) / _cross(right, bottom)
    columns = [top_right * (1 + across) - top_left, bottom_left * (1 + down) - top_left, top_left]
    return np.vstack([np.column_stack(columns), [across, down, 1]])


def project(corners: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Where points (..., 2) of the unit square lie in the picture."""
    matrix = homography(corners)
    points = shares @ matrix[:, :2].T + matrix[:, 2]
    return points[..., :2] / points[..., 2:]


def sides(corners: np.ndarray) -> np.ndarray:
    """The mean width and height."""
    top, right, bottom, left = np.hypot(*(corners[[1, 2, 3, 0]] - corners).T)
    return np.array([top + bottom, left + right]) / 2


def is_plausible(corners: np.ndarray) -> bool:
    """Whether a camera could see a film so: convex, not mirrored, and with no corner near the horizon."""
    edges = corners[[1, 2, 3, 0]] - corners
    areas = _cross(edges.T, edges[[1, 2, 3, 0]].T)
    return bool(areas.min() > max(0, areas.max() / 3))


def _cross(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first[0] * second[1] - first[1] * second[0]
