"""The `cxr-detection` task: a frontal chest film in, marks out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from msgspec import Struct
from PIL.Image import Image
from pydicom import Dataset

from lungsdk.bundle import LOCATOR, Bundle
from lungsdk.bundle.engine import EngineOptions, choose_engine
from lungsdk.core.errors import Refusal
from lungsdk.core.findings import Mark
from lungsdk.core.result import rounded_score
from lungsdk.evaluation.report import Report
from lungsdk.imaging.film import Film, resized, to_grid
from lungsdk.readers.dicom.patient import read_header
from lungsdk.readers.dicom.suitability import is_own_output
from lungsdk.readers.film import FilmSource, read_film
from lungsdk.tasks.base import Assessment, Task
from lungsdk.tasks.cxr.finding import Chest, find_chest
from lungsdk.tasks.cxr.locator import CONTENT_REFUSALS, Locator, LocatorSettings
from lungsdk.tasks.cxr.marks import chest_mark, uncovered
from lungsdk_runtimes import Tensors

MAX_FINDINGS = 20
# The graph's `check` output has one probability for "a whole frontal chest", then one for each of these.
CHECK_REFUSALS = {
    **{code: CONTENT_REFUSALS[code] for code in ("not_frontal_chest", "partial_lungs")},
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
        self.locator = self._open_locator(engine_options) if self.manifest.locator else None

    def assess(self, source: FilmSource) -> Assessment[ReadFilm]:
        """`source` is a path, a pydicom Dataset, or an array (rows, columns[, channels]) with bones white."""
        film = None
        try:
            film = read_film(source, self.grid)
            if self.locator:
                chest = find_chest(film, self.locator)
                film, corrections = chest.film, chest.corrections
                score, marks = self._marks_on_chest(chest, self.locator.settings)
            else:
                (score, marks), corrections = self._marks_on_film(film), []
            result = self.scored(source, score, film.source, findings=marks, corrections=corrections)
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

    def _open_locator(self, asked: EngineOptions) -> Locator:
        """On the detector's runtime, with one thread: more would gain little, and contend with the detector's."""
        bundle = self.bundle.nested(LOCATOR, self.manifest.locator)
        choice = self.engine.choice
        precision = "fp32" if choice.precision == "fp32" else "auto"
        options = replace(asked, runtime=choice.runtime, precision=precision, threads=1)
        return Locator(choose_engine(bundle, options).run, bundle.settings(LocatorSettings), self.grid)

    def _marks_on_chest(self, chest: Chest, limits: LocatorSettings) -> tuple[float, list[Mark]]:
        """The film's score, and the marks that reach the threshold."""
        scores, boxes = self._detect(chest.image)
        places = uncovered(chest.look, boxes, scores, self.threshold, limits)
        return scores[places[0]], [
            chest_mark(chest, boxes[at], scores[at], limits) for at in self._reported(scores, places)
        ]

    def _marks_on_film(self, film: Film) -> tuple[float, list[Mark]]:
        """The same for a bundle without a locator, which takes all the picture for the chest."""
        grid = to_grid(film, self.grid)
        scores, shares = self._detect(grid.image)
        boxes = np.rint(grid.to_film(shares)).astype(int).tolist()
        return scores[0], [Mark(boxes[at], scores[at]) for at in self._reported(scores, range(len(scores)))]

    def _detect(self, image: np.ndarray) -> tuple[list[float], np.ndarray]:
        """Scores, the strongest first, and their boxes in shares of the image."""
        outputs = self.engine.run({"film": image[None, None]})
        check = outputs["check"][0]
        if not check[0] >= self.settings.least_chest_probability:
            code = CHECK_CLASSES[1 + check[1:].argmax()]
            raise Refusal(code, CHECK_REFUSALS[code])
        return [rounded_score(score) for score in outputs["scores"][0].tolist()], outputs["boxes"][0]

    def _reported(self, scores: list[float], places: Sequence[int]) -> list[int]:
        """Those that reach the threshold. A score of 0 after the first is an unused place."""
        return [at for at in places if scores[at] >= self.threshold and (scores[at] > 0 or at == places[0])]
