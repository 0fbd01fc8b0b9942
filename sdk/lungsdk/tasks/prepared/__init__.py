"""The `prepared-classification` task: a host step prepares the case, and the graph gives each label's probability."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from lungsdk.bundle import FIRST, Bundle
from lungsdk.bundle.engine import EngineOptions
from lungsdk.bundle.manifest import Cascade
from lungsdk.core.errors import BundleError, LungSDKError, Refusal
from lungsdk.core.findings import Candidate
from lungsdk.core.result import Result, rounded_score
from lungsdk.evaluation.report import Report
from lungsdk.readers.ct import read_volume
from lungsdk.readers.plane import Picture, read_mask
from lungsdk.tasks.base import Assessment, CaseKind, Task
from lungsdk.tasks.ct.measure import check_contains
from lungsdk.tasks.ct.points import Points, check_points, points_of
from lungsdk.tasks.prepared.steps import View, make_step

CROP_SIDE = 71
CROP_PITCH_MM = (0.5, 0.9)  # the pixels of the scans that crops are usually cut from


@dataclass(frozen=True)
class Classified:
    pixels: np.ndarray
    heat: np.ndarray | None  # Grad-CAM, where the graph gives it


class PreparedClassification(Task[Classified]):
    name = "prepared-classification"
    reads_npy = True

    def __init__(self, bundle: Bundle, engine_options: EngineOptions, threshold: float) -> None:
        super().__init__(bundle, engine_options, threshold)
        host, positive, cascade = self.manifest.host, self.manifest.positive, self.manifest.cascade
        if not (host and positive):
            raise BundleError(f"The bundle {bundle.path} names no host step, or no label that flags.")
        self.step = make_step(host)
        self.case, self.options = self.step.case, self.step.options
        self.flagging = np.isin(self.manifest.labels, positive)
        self.first = None
        if cascade:
            self.first = PreparedClassification(bundle.nested(FIRST, cascade.digest), engine_options, threshold)

    def cases_in(self, source: Any) -> list[Any]:
        return self.step.cases_in(source)

    def assess(
        self, source: Any, *, mask: Any = None, at: Points = (), series: str | None = None
    ) -> Assessment[Classified]:
        """Classify a slice, crop, film or clinical row, as the bundle's recipe has it.

        `mask` outlines the nodule on a slice. With one point `at`, a crop is cut from the CT series `source`.
        """
        picture = None
        try:
            picture = self._crop_at(source, at, series) if len(at) or series else self.step.read(source)
            outline = None if mask is None else read_mask(mask, picture.pixels.shape)
            result, heat = self._cascade(source, picture, outline)
        except Refusal as refusal:
            return Assessment(source, self.refused(source, refusal, picture.source if picture else None))
        return Assessment(source, result, Classified(picture.pixels, heat) if self.case is CaseKind.IMAGE else None)

    def render(self, assessment: Assessment[Classified], dicom: bool) -> dict[str, bytes]:
        from lungsdk.writers.pictures import marked_slice

        classified = assessment.evidence
        return marked_slice(classified.pixels, classified.heat, assessment.result) if classified else {}

    def evaluate(self, data: Path, split: str) -> Report:
        from lungsdk.tasks.prepared.evaluation import evaluate

        return evaluate(self, data, split)

    def _cascade(self, source: Any, picture: Picture, mask: np.ndarray | None) -> tuple[Result, np.ndarray | None]:
        if not (self.first and self.manifest.cascade):
            return self._classify(source, picture, mask)
        first, _ = self.first._classify(source, picture, None)
        parts = {first.model["name"]: first}
        assert first.classes and first.score is not None
        if answers_alone(max(first.classes.values()), first.score, self.threshold, self.manifest.cascade):
            return replace(first, model=self.manifest.identity, parts=parts), None
        second, heat = self._classify(source, picture, mask)
        return replace(second, parts=parts | {second.model["name"]: second}), heat

    def _classify(self, source: Any, picture: Picture, mask: np.ndarray | None) -> tuple[Result, np.ndarray | None]:
        views, labels = self.step.views(picture, mask), self.manifest.labels
        outputs = [self.engine.run(view.batch()) for view in views]
        probabilities = np.concatenate([each["classes"] for each in outputs])
        if not np.isfinite(probabilities).all():
            raise Refusal("invalid_input", "The values are too large for this model")
        answer = self.step.answer(probabilities)
        found = [self._candidate(view, own) for view, own in zip(views, probabilities, strict=True) if view.region]
        if mask is None:  # what the user outlined is always measured, but the watershed's many are sifted
            found = [each for each in found if each.label != labels[0] or each.score >= self.threshold]
        result = self.scored(
            source,
            self._score(answer),
            picture.source,
            classes=dict(zip(labels, map(rounded_score, answer), strict=True)),
            findings=sorted(found, key=lambda each: -each.score),
        )
        return result, outputs[0]["heat"][0] if "heat" in outputs[0] else None

    def _score(self, probabilities: np.ndarray) -> float:
        return min(1.0, rounded_score(probabilities[self.flagging].sum()))

    def _candidate(self, view: View, probabilities: np.ndarray) -> Candidate:
        label = self.manifest.labels[probabilities.argmax()]
        return Candidate(score=self._score(probabilities), label=label, **view.region)

    def _crop_at(self, source: Any, at: Points, series: str | None) -> Picture:
        check_points(at)
        volume = read_volume(source, series)
        point, *others = points_of(volume, source, at)
        if others:
            raise LungSDKError("This model rates one point at a time.")
        check_contains(volume, point)
        pitch = np.clip(np.linalg.norm(volume.steps[0]), *CROP_PITCH_MM)
        rows, columns = (np.indices((CROP_SIDE,) * 2) - CROP_SIDE // 2) * pitch
        hu = volume.sample(np.stack([columns, rows, np.zeros_like(rows)]) + point[:, None, None])
        return replace(self.step.read(hu), source=volume.source)


def answers_alone(confidence: float, score: float, threshold: float, cascade: Cascade) -> bool:
    """Whether a cascade's first model is sure enough, and the case harmless enough, to leave the second out."""
    return confidence >= cascade.confidence and score < min(cascade.risk, threshold)
