"""The locator: a small network that says where the chest lies in a picture, and whether it can be assessed."""

from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from lungsdk.core.errors import Refusal
from lungsdk_runtimes import Session

TASK = "cxr-location"
# The graph's `content` output has one probability for "one whole frontal chest", then one for each of these.
CONTENT_REFUSALS = {
    "not_frontal_chest": "The picture does not look like a frontal chest X-ray",
    "partial_lungs": "The picture does not seem to show both lungs whole, from the front",
    "several_chests": "The picture seems to show more than one chest",
    "blurred": "The picture is too blurred to show a small nodule",
    "poor_exposure": "Much of the lungs is plain black or plain white in the picture",
}
CONTENTS = ("chest", *CONTENT_REFUSALS)


class LocatorSettings(Struct, frozen=True):
    margin: float  # shown around the film in a closer look, as a share of its side
    tolerance: float  # a film whose corners lie this near the picture's own is left as it is
    child: float  # the probability from which a chest is a child's
    side: float  # the probability from which the heart's side is believed
    covered: float  # the probability from which a cell is under glare or a label
    surely_covered: float  # the same, but beyond what a pacemaker or an electrode reaches
    most_covered: float  # the share of the lungs beyond which no answer is given
    most_grain: float  # beyond it, noise costs the detector too many of its flags


@dataclass(frozen=True)
class Look:
    """What the locator sees in one square view."""

    content: np.ndarray  # a probability for each of CONTENTS
    corners: np.ndarray  # the film's own top left first, in shares of the view
    turn: int  # quarter turns anticlockwise
    is_negative: bool
    child: float
    mirrored: float  # the probability that the heart lies on the view's left
    lungs: np.ndarray  # bool (rows, columns)
    covered: np.ndarray  # likewise
    is_lung_surely_covered: bool

    def check_content(self) -> None:
        if not self.content[0] >= 0.5:
            raise content_refusal(CONTENTS[1 + self.content[1:].argmax()])

    @property
    def has_several_chests(self) -> bool:
        return bool(self.content[CONTENTS.index("several_chests")] >= 0.5)

    def lung_box(self) -> np.ndarray:
        """x0, y0, x1, y1 in shares of the view, or all of it where no lung is seen."""
        if not self.lungs.any():
            return np.array([0.0, 0, 1, 1])
        columns, rows = (np.flatnonzero(self.lungs.any(axis)) for axis in (0, 1))
        return np.array([columns[0], rows[0], columns[-1] + 1, rows[-1] + 1]) / len(self.lungs)


@dataclass(frozen=True)
class Locator:
    run: Session
    settings: LocatorSettings
    size: int

    def look(self, image: np.ndarray) -> Look:
        outputs = self.run({"film": image[None, None]})
        turn = int(outputs["turn"].argmax())
        lungs, covered = outputs["lungs"][0] >= 0.5, outputs["covered"][0]
        return Look(
            content=outputs["content"][0],
            corners=outputs["corners"][0, np.arange(4) - turn].astype(float),
            turn=turn,
            is_negative=outputs["inverted"].item() >= 0.5,
            child=outputs["child"].item(),
            mirrored=outputs["mirrored"].item(),
            lungs=lungs,
            covered=covered >= self.settings.covered,
            is_lung_surely_covered=bool((covered[lungs] >= self.settings.surely_covered).any()),
        )


def content_refusal(code: str) -> Refusal:
    return Refusal(code, CONTENT_REFUSALS[code])
