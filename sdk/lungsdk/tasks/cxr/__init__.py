"""The `cxr-detection` task: a frontal chest film in, marks out."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from msgspec import Struct
from PIL.Image import Image
from pydicom import Dataset

from lungsdk.bundle import Bundle
from lungsdk.bundle.engine import EngineOptions
from lungsdk.core.errors import Refusal
from lungsdk.core.findings import Mark
from lungsdk.core.result import rounded_score
from lungsdk.evaluation.report import Report
from lungsdk.imaging.film import Film, Grid, resized, to_grid
from lungsdk.readers.dicom.patient import read_header
from lungsdk.readers.dicom.suitability import is_own_output
from lungsdk.readers.film import FilmSource, read_film
from lungsdk.tasks.base import Assessment, Task
from lungsdk_runtimes import Tensors

MAX_FINDINGS = 20
# The graph's `check` output has one probability for "a whole frontal chest", then one for each of these.
CHECK_REFUSALS = {
    "not_frontal_chest": "The picture does not look like a frontal chest X-ray",
    "partial_lungs": "The picture does not seem to show both lungs whole, from the front",
    "inverted": "The picture looks like a negative, with dark bones",
    "rotated": "The picture looks turned on its side or upside down",
}
CHECK_CLASSES = ("frontal_chest", *CHECK_REFUSALS)


class CxrSettings(Struct, frozen=True):
    least_chest_probability: float  # below it, the input check refuses the picture


@dataclass
class ReadFilm:
    film: Film

    @cached_property
    def picture(self) -> Image:
        """A score needs only the shrunk film, so all its pixels are decoded here, if ever."""
        from lungsdk.writers.pictures import shown

        return shown(self.film.whole())


class CxrDetection(Task[ReadFilm]):
    name = "cxr-detection"
    writes_dicom = True

    def __init__(self, bundle: Bundle, engine_options: EngineOptions, threshold: float) -> None:
        super().__init__(bundle, engine_options, threshold)
        self.settings = bundle.settings(CxrSettings)
        self.grid = self.manifest.inputs[0].shape[-1]

    def assess(self, source: FilmSource) -> Assessment[ReadFilm]:
        """`source` is a path, a pydicom Dataset, or an array (rows, columns[, channels]) with bones white."""
        film = None
        try:
            film = read_film(source, self.grid)
            score, marks = self._detect(to_grid(film, self.grid))
            result = self.scored(source, score, film.source, findings=marks)
        except Refusal as refusal:
            result = self.refused(source, refusal, film.source if film else None)
        return Assessment(source, result, ReadFilm(film) if film and result.status != "error" else None)

    def render(self, assessment: Assessment[ReadFilm], dicom: bool) -> dict[str, bytes]:
        """An assessed film with its marks. With `dicom`, a DICOM film's report and picture, assessed or not."""
        from lungsdk.writers.pictures import captioned, marked_film

        source, result, picture = assessment.source, assessment.result, self.preview(assessment)
        files = marked_film(picture, result) if picture and not result.reason else {}
        if dicom and result.source:
            from lungsdk.writers.dicom import dicom_results

            header = source if isinstance(source, Dataset) else read_header(Path(source))
            if not is_own_output(header):
                files |= dicom_results(result, [header], captioned(picture, result))
        return files

    def preview(self, assessment: Assessment[ReadFilm]) -> Image | None:
        return assessment.evidence.picture if assessment.evidence else None

    def evaluate(self, data: Path, split: str) -> Report:
        from lungsdk.tasks.cxr.evaluation import evaluate

        return evaluate(self, data, split)

    def adapt_inputs(self, inputs: Tensors) -> Tensors:
        return {"film": np.stack([resized(film, self.grid)[None] for film in inputs["film"][:, 0]])}

    def _detect(self, grid: Grid) -> tuple[float, list[Mark]]:
        """The film's score, and the marks that reach the threshold."""
        outputs = self.engine.run({"film": grid.image[None, None]})
        check = outputs["check"][0]
        if not check[0] >= self.settings.least_chest_probability:
            code = CHECK_CLASSES[1 + check[1:].argmax()]
            raise Refusal(code, CHECK_REFUSALS[code])
        scores = [rounded_score(score) for score in outputs["scores"][0].tolist()]
        boxes = np.rint(grid.to_film(outputs["boxes"][0])).astype(int).tolist()
        kept = [place for place, score in enumerate(scores) if score >= self.threshold and (score > 0 or not place)]
        return scores[0], [Mark(boxes[place], scores[place]) for place in kept]
