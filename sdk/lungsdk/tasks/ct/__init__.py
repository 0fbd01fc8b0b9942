"""The `ct-nodule` task: a CT volume and points in, a measured and rated nodule for each point out."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from lungsdk.bundle import Bundle
from lungsdk.bundle.engine import EngineOptions
from lungsdk.core.errors import Refusal
from lungsdk.core.findings import Nodule, Reason
from lungsdk.core.result import rounded_score
from lungsdk.evaluation.report import Report
from lungsdk.imaging.outline import Outline
from lungsdk.imaging.volume import Volume
from lungsdk.readers.ct import VolumeSource, read_volume
from lungsdk.tasks.base import Assessment, CaseKind, Task
from lungsdk.tasks.ct.measure import CtSettings, Measured, Measurer
from lungsdk.tasks.ct.points import Points, check_points, points_of


@dataclass(frozen=True)
class Outlined:
    volume: Volume
    outlines: dict[int, Outline]  # by their point's number, from 1


class CtMeasurement(Task[Outlined]):
    name = "ct-nodule"
    case = CaseKind.SERIES
    options = frozenset({"at", "series"})
    writes_dicom = True

    def __init__(self, bundle: Bundle, engine_options: EngineOptions, threshold: float) -> None:
        super().__init__(bundle, engine_options, threshold)
        self.measurer = Measurer(self.engine.run, bundle.settings(CtSettings))

    def check_options(self, options: Mapping[str, Any]) -> None:
        super().check_options(options)
        check_points(options.get("at", ()))

    def assess(self, source: VolumeSource, *, at: Points = (), series: str | None = None) -> Assessment[Outlined]:
        """Measure the nodule at each point of `at`: (x, y, z) in patient coordinates (LPS, mm).

        `source` is a folder or zip of slices, an enhanced CT, NIfTI, MetaImage or NRRD file, pydicom Datasets, or a
        `Volume`. `series` is the UID to take where there are several.
        """
        check_points(at)
        try:
            volume = read_volume(source, series)
            clicks = points_of(volume, source, at)
        except Refusal as refusal:
            return Assessment(source, self.refused(source, refusal))
        outcomes = [self._outcome(volume, click) for click in clicks]
        findings = [self._finding(click, outcome) for click, outcome in zip(clicks, outcomes, strict=True)]
        if refusals := [outcome for outcome in outcomes if isinstance(outcome, Refusal)]:
            result = self.refused(source, refusals[0], volume.source)
        else:
            result = self.scored(source, max(finding.score or 0 for finding in findings), volume.source)
        result = replace(result, findings=findings, skipped_files=volume.set_aside)
        outlines = {number: each.outline for number, each in enumerate(outcomes, 1) if isinstance(each, Measured)}
        return Assessment(source, result, Outlined(volume, outlines))

    def render(self, assessment: Assessment[Outlined], dicom: bool) -> dict[str, bytes]:
        """Views and a mask. With `dicom`, a DICOM series also gets a report, a picture and a segmentation."""
        from lungsdk.tasks.ct.rendering import render_nodules

        outlined = assessment.evidence
        return render_nodules(outlined.volume, outlined.outlines, assessment.result, dicom) if outlined else {}

    def evaluate(self, data: Path, split: str) -> Report:
        from lungsdk.tasks.ct.evaluation import evaluate

        return evaluate(self.measurer, self.threshold, data, split, self.manifest.split)

    def _outcome(self, volume: Volume, click: np.ndarray) -> Measured | Refusal:
        try:
            return self.measurer.measure(volume, click)
        except Refusal as refusal:
            return refusal

    def _finding(self, click: np.ndarray, outcome: Measured | Refusal) -> Nodule:
        if isinstance(outcome, Refusal):
            return Nodule(click.tolist(), outcome.status, Reason(outcome.code, outcome.message))
        score = rounded_score(outcome.score)
        return Nodule(
            at=click.tolist(),
            status="ok",
            centre_mm=outcome.outline.centre.round(1).tolist(),
            diameter_mm=round(outcome.outline.diameter_mm, 1),
            volume_mm3=round(outcome.outline.volume_mm3, 1),
            mean_hu=round(outcome.mean_hu),
            score=score,
            flagged=score >= self.threshold,
        )
