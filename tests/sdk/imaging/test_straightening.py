"""The geometry and filters between a picture and the detector's grid."""

import cv2
import numpy as np
import pytest

from lungsdk.imaging.film import Film, resized
from lungsdk.imaging.moire import without_moire
from lungsdk.imaging.perspective import SQUARE, homography, is_plausible
from lungsdk.imaging.straightening import straightened

CORNERS = np.array([[310.0, 220], [1420, 300], [1350, 1380], [240, 1290]])


def test_the_homography_is_opencvs():
    expected = cv2.getPerspectiveTransform(SQUARE.astype("f4"), CORNERS.astype("f4"))
    assert homography(CORNERS) == pytest.approx(expected)


def test_only_what_a_camera_could_see_is_plausible():
    assert all(is_plausible(np.roll(CORNERS, turn, 0)) for turn in range(4))
    assert not any(map(is_plausible, [CORNERS[::-1], CORNERS[[0, 2, 1, 3]], CORNERS * 0, CORNERS * np.nan]))


@pytest.mark.parametrize("is_negative", [False, True])
@pytest.mark.parametrize("turn", [0, 1])
def test_straightening_undoes_a_perspective(chest, turn, is_negative):
    film, corners = resized(chest.astype("f4"), 800), np.roll(CORNERS, turn, 0)
    view = cv2.getPerspectiveTransform((800 * SQUARE - 0.5).astype("f4"), (corners - 0.5).astype("f4"))
    picture = cv2.warpPerspective(
        1 - film if is_negative else film, view, (1600, 1500), borderMode=cv2.BORDER_REPLICATE
    )
    restored = straightened(Film(picture), (0, 0, 1600, 1500), corners, is_negative, 288)
    assert np.abs(restored - resized(film, 288)).mean() < 0.01


def test_stripes_are_removed_and_anatomy_is_not(chest):
    def error(image):
        return np.std(image / image.std() - film / film.std()) * film.std()

    film = resized(chest.astype("f4"), 288)
    y, x = np.indices(film.shape, "f4")
    striped = film * (1 + 0.05 * np.sin(0.9 * x + 0.4 * y))
    assert error(without_moire(striped)) < error(striped) / 4
    assert error(without_moire(film)) < 0.002
