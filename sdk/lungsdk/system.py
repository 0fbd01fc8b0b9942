"""The `prepared-classification` task: a host step prepares the case, and the graph gives each label's probability."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lungsdk.bundle import Bundle
from lungsdk.ct import Points, check_points
from lungsdk.errors import LungSDKError, Refusal
from lungsdk.measure import check_contains
from lungsdk.model import Model
from lungsdk.readers.ct import read_volume
from lungsdk.readers.plane import Picture, read_mask
from lungsdk.result import Candidate, Result, rounded_score
from lungsdk.steps import View, make_step
from lungsdk.steps.clinical import ClinicalRow

TASK = "prepared-classification"
CROP_SIDE = 71
CROP_PITCH_MM = (0.5, 0.9)  # the pixels of the scans that crops are usually cut from


class System(Model):
    def __init__(self, bundle: Bundle, runtime: str, precision: str, threshold: float | None, threads: int | None):
        super().__init__(bundle, runtime, precision, threshold, threads)
        self.step = make_step(bundle.manifest["host"])
        self.labels: list[str] = bundle.manifest["labels"]
        self.flagging = np.isin(self.labels, bundle.manifest["positive"])
        self.first = (
            System(bundle.first(), runtime, precision, self.threshold, threads)
            if "cascade" in bundle.manifest
            else None
        )

    @property
    def reads_rows(self) -> bool:
        return isinstance(self.step, ClinicalRow)

    def predict(  # type: ignore[override]
        self,
        source: Any,
        *,
        mask: Any = None,
        at: Points = (),
        series: str | None = None,
        out: str | os.PathLike[str] | None = None,
    ) -> Result:
        """Classify a slice, crop, film or clinical row, as the bundle's recipe has it.

        `mask` outlines the nodule on a slice. With one point `at`, a crop is cut from the CT series `source`.
        """
        if mask is not None and not self.step.takes_mask:
            raise LungSDKError(f"{self.bundle.manifest['name']} takes no mask.")
        picture = None
        try:
            picture = self._crop_at(source, at, series) if len(at) or series else self.step.read(source)
            outline = None if mask is None else read_mask(mask, picture.pixels.shape)
            result, heat = self._cascade(source, picture, outline)
        except Refusal as refusal:
            return self.refused(source, refusal, picture.source if picture else None)
        if out is None or self.reads_rows:
            return result
        from lungsdk.pictures import save_classified

        return replace(result, files=[str(save_classified(picture.pixels, heat, result, Path(out)))])

    def predict_many(self, sources: Iterable[Any], **options: Any) -> Iterator[Result]:
        """For a clinical model, a table among the sources stands for each of its rows."""
        if isinstance(step := self.step, ClinicalRow) and not isinstance(sources, str | os.PathLike):
            sources = (
                case
                for each in sources
                for case in (step.rows(Path(each)) if isinstance(each, str | os.PathLike) else [each])
            )
        return super().predict_many(sources, **options)

    def _cascade(self, source: Any, picture: Picture, mask: np.ndarray | None) -> tuple[Result, np.ndarray | None]:
        if not self.first:
            return self._classify(source, picture, mask)
        first, _ = self.first._classify(source, picture, None)
        parts = {first.model["name"]: first}
        assert first.classes and first.score is not None
        if answers_alone(max(first.classes.values()), first.score, self.threshold, self.bundle.manifest["cascade"]):
            return replace(first, model=self.bundle.identity(), parts=parts), None
        second, heat = self._classify(source, picture, mask)
        return replace(second, parts=parts | {second.model["name"]: second}), heat

    def _classify(self, source: Any, picture: Picture, mask: np.ndarray | None) -> tuple[Result, np.ndarray | None]:
        views = self.step.views(picture, mask)
        outputs = [self.engine.run(view.batch()) for view in views]
        chances = np.concatenate([each["classes"] for each in outputs])
        if not np.isfinite(chances).all():
            raise Refusal("invalid_input", "The values are too large for this model")
        answer = self.step.answer(chances)
        score = self._score(answer)
        found = [self._candidate(view, own) for view, own in zip(views, chances, strict=True) if view.region]
        # What the user outlined is always measured. Of the watershed's many, only those that may be nodules.
        found = [
            each for each in found if mask is not None or each.label != self.labels[0] or each.score >= self.threshold
        ]
        result = self._result(
            source,
            status="ok",
            score=score,
            flagged=score >= self.threshold,
            classes=dict(zip(self.labels, map(rounded_score, answer), strict=True)),
            findings=sorted(found, key=lambda each: -each.score),
            source=picture.source,
        )
        return result, outputs[0]["heat"][0] if "heat" in outputs[0] else None

    def _score(self, chances: np.ndarray) -> float:
        return min(1.0, rounded_score(chances[self.flagging].sum()))

    def _candidate(self, view: View, chances: np.ndarray) -> Candidate:
        return Candidate(score=self._score(chances), label=self.labels[chances.argmax()], **view.region)

    def _crop_at(self, source: Any, at: Points, series: str | None) -> Picture:
        if not self.step.takes_point:
            raise LungSDKError(f"{self.bundle.manifest['name']} takes no point and no series.")
        point, *others = check_points(at)
        if others:
            raise LungSDKError("This model rates one point at a time.")
        volume = read_volume(source, series)
        check_contains(volume, point)
        pitch = np.clip(np.linalg.norm(volume.steps[0]), *CROP_PITCH_MM)
        rows, columns = (np.indices((CROP_SIDE,) * 2) - CROP_SIDE // 2) * pitch
        hu = volume.sample(np.stack([columns, rows, np.zeros_like(rows)]) + point[:, None, None])
        return replace(self.step.read(hu), source=volume.source)


def answers_alone(confidence: float, score: float, threshold: float, cascade: dict[str, Any]) -> bool:
    """Whether a cascade's first model is sure enough, and the case harmless enough, to leave the second out."""
    return confidence >= cascade["confidence"] and score < min(cascade["risk"], threshold)
