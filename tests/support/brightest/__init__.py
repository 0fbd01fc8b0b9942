"""A whole task, as small as one can be: it marks a film's brightest cell."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lungsdk.core.errors import Refusal
from lungsdk.core.findings import Finding
from lungsdk.imaging.film import to_grid
from lungsdk.readers.dicom.patient import read_header
from lungsdk.readers.film import read_film
from lungsdk.tasks.base import Assessment, Task
from lungsdk.writers.dicom import dicom_results
from lungsdk.writers.pictures import captioned, marked_film, shown


@dataclass(frozen=True)
class Spot(Finding):
    kind = "spot"
    identifying = ("corners", "score")

    corners: list[int]
    score: float

    def __str__(self):
        return f"a bright spot at {self.corners[:2]}"

    @property
    def region(self):
        return self.corners


class Brightest(Task):
    name = "brightest"
    writes_dicom = True

    def assess(self, source):
        try:
            film = read_film(source)
        except Refusal as refusal:
            return Assessment(source, self.refused(source, refusal))
        grid = to_grid(film, 48)
        score = float(self.engine.run({"film": grid.image[None, None]})["score"][0])
        row, column = np.unravel_index(grid.image.argmax(), grid.image.shape)
        corners = grid.to_film(np.array([column, row, column + 1, row + 1]) / 48).round().astype(int).tolist()
        return Assessment(source, self.scored(source, score, film.source, findings=[Spot(corners, score)]), shown(film))

    def render(self, assessment, dicom):
        result, picture = assessment.result, assessment.evidence
        files = marked_film(picture, result) if picture else {}
        if dicom:
            files |= dicom_results(result, [read_header(Path(assessment.source))], captioned(picture, result))
        return files

    def preview(self, assessment):
        return assessment.evidence
