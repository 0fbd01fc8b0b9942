"""The `cxr-detection` task: a frontal chest film in, marks out."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from lungsdk.errors import Refusal
from lungsdk.film import Grid, to_grid
from lungsdk.model import Model
from lungsdk.readers import FilmSource, read_film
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
    def predict(self, source: FilmSource, *, out: str | os.PathLike[str] | None = None) -> Result:  # type: ignore[override]
        """Assess a film: a path, a pydicom Dataset, or an array (rows, columns[, channels]) with bones white.

        With `out`, an assessed film is also drawn with its marks in that folder, and named in `result.files`.
        """
        film = None
        try:
            film = read_film(source)
            marks = self._marks(to_grid(film, self.bundle.manifest["inputs"][0]["shape"][-1]))
        except Refusal as refusal:
            return self.refused(source, refusal, film.source if film else None)
        score = marks[0].score
        findings = [mark for mark in marks if mark.score >= self.threshold and (mark.score > 0 or mark is marks[0])]
        result = self._result(
            source, status="ok", score=score, flagged=score >= self.threshold, findings=findings, source=film.source
        )
        if out is None:
            return result
        from lungsdk.pictures import save_marked_film

        return replace(result, files=[str(save_marked_film(film, result, Path(out)))])

    def _marks(self, grid: Grid) -> list[Mark]:
        outputs = self.engine.run({"film": grid.image[None, None]})
        check = outputs["check"][0]
        if not check[0] >= 0.5:
            code = CHECK_CLASSES[1 + check[1:].argmax()]
            raise Refusal(code, CHECK_REFUSALS[code])
        boxes = np.rint(grid.to_film(outputs["boxes"][0])).astype(int).tolist()
        return [Mark(box, rounded_score(score)) for box, score in zip(boxes, outputs["scores"][0], strict=True)]
