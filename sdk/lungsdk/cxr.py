"""The `cxr-detection` task: a frontal chest film in, marks out."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL.Image import Image
from pydicom import Dataset

from lungsdk.errors import LungSDKError, Refusal
from lungsdk.film import Film, Grid, to_grid
from lungsdk.model import Model
from lungsdk.patient import read_header
from lungsdk.readers import FilmSource, read_film
from lungsdk.readers.suitability import is_own_output
from lungsdk.result import Mark, Result, rounded_score

TASK = "cxr-detection"
MAX_FINDINGS = 20
# The graph's `check` output has one probability for "a whole frontal chest", then one for each of these.
CHECK_REFUSALS = {
    "not_frontal_chest": "The picture does not look like a frontal chest X-ray",
    "partial_lungs": "The picture does not seem to show both lungs whole, from the front",
    "inverted": "The picture looks like a negative, with dark bones",
    "rotated": "The picture looks turned on its side or upside down",
}
CHECK_CLASSES = ("frontal_chest", *CHECK_REFUSALS)


class CxrModel(Model):
    @property
    def grid(self) -> int:
        """The side of the graph's input."""
        return self.bundle.manifest["inputs"][0]["shape"][-1]

    def predict(  # type: ignore[override]
        self, source: FilmSource, *, out: str | os.PathLike[str] | None = None, dicom: bool = False
    ) -> Result:
        """Assess a film: a path, a pydicom Dataset, or an array (rows, columns[, channels]) with bones white.

        With `out`, an assessed film is also drawn with its marks in that folder, and named in `result.files`. With
        `dicom` too, a DICOM film gets a report and a picture there, whether or not it could be assessed.
        """
        if out is not None:
            return self.assess(source, Path(out), dicom)[0]
        if dicom:
            raise LungSDKError("DICOM results need a folder. Give out= too.")
        return self._read(source)[0]

    def assess(self, source: FilmSource, out: Path, dicom: bool) -> tuple[Result, Image | None]:
        """`predict` into a folder, and the unmarked film if it could be read."""
        from lungsdk.pictures import captioned, save_marked_film, shown

        result, film = self._read(source, whole=True)
        picture = shown(film) if film and result.status != "error" else None
        files = [save_marked_film(picture, result, out)] if picture and not result.reason else []
        if dicom and result.source and not isinstance(source, np.ndarray):
            from lungsdk.dicom_out import save_dicom

            header = source if isinstance(source, Dataset) else read_header(Path(source))
            files += [] if is_own_output(header) else save_dicom(result, [header], captioned(picture, result), out)
        return replace(result, files=list(map(str, files))), picture

    def _read(self, source: FilmSource, whole: bool = False) -> tuple[Result, Film | None]:
        film = None
        try:
            film = read_film(source, self.grid)
            grid = to_grid(film, self.grid)
            film = film.whole() if whole else film
            score, findings = self._detect(grid)
        except Refusal as refusal:
            return self.refused(source, refusal, film.source if film else None), film
        flagged = score >= self.threshold
        return self._result(
            source, status="ok", score=score, flagged=flagged, findings=findings, source=film.source
        ), film

    def _detect(self, grid: Grid) -> tuple[float, list[Mark]]:
        """The film's score, and the marks that reach the threshold."""
        outputs = self.engine.run({"film": grid.image[None, None]})
        check = outputs["check"][0]
        if not check[0] >= 0.5:
            code = CHECK_CLASSES[1 + check[1:].argmax()]
            raise Refusal(code, CHECK_REFUSALS[code])
        scores = [rounded_score(score) for score in outputs["scores"][0].tolist()]
        boxes = np.rint(grid.to_film(outputs["boxes"][0])).astype(int).tolist()
        kept = [place for place, score in enumerate(scores) if score >= self.threshold and (score > 0 or not place)]
        return scores[0], [Mark(boxes[place], scores[place]) for place in kept]
