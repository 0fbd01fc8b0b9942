"""The `ct-nodule` task: a CT volume and points in, a measured and rated nodule for each point out."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from lungsdk.errors import LungSDKError, Refusal
from lungsdk.limits import MAX_POINTS
from lungsdk.measure import Measured, measure
from lungsdk.model import Model
from lungsdk.readers.ct import VolumeSource, read_volume
from lungsdk.result import Nodule, Reason, Result, rounded_score
from lungsdk.volume import Volume

TASK = "ct-nodule"
Points = Sequence[Sequence[float]] | Sequence[float] | np.ndarray


class CtModel(Model):
    def predict(  # type: ignore[override]
        self,
        source: VolumeSource,
        *,
        at: Points = (),
        series: str | None = None,
        out: str | os.PathLike[str] | None = None,
        dicom: bool = False,
    ) -> Result:
        """Measure the nodule at each point of `at`: (x, y, z) in patient coordinates (LPS, mm).

        `source` is a folder of slices, an enhanced CT or NIfTI file, pydicom Datasets, or a `Volume`. `series` is
        the UID to take where there are several. With `out`, views and a mask are written to that folder, and
        with `dicom` too, a DICOM series gets a report, a picture and a segmentation there.
        """
        clicks = check_points(at)
        if dicom and out is None:
            raise LungSDKError("DICOM results need a folder. Give out= too.")
        try:
            volume = read_volume(source, series)
        except Refusal as refusal:
            return self.refused(source, refusal)
        outcomes = [self._outcome(volume, click) for click in clicks]
        findings = [self._finding(click, outcome) for click, outcome in zip(clicks, outcomes, strict=True)]
        if refusals := [outcome for outcome in outcomes if isinstance(outcome, Refusal)]:
            result = replace(self.refused(source, refusals[0], volume.source), findings=findings)
        else:
            score = max(finding.score or 0 for finding in findings)
            flagged = score >= self.threshold
            result = self._result(
                source, status="ok", score=score, flagged=flagged, findings=findings, source=volume.source
            )
        result = replace(result, skipped_files=volume.set_aside)
        outlines = {number: each.outline for number, each in enumerate(outcomes, 1) if isinstance(each, Measured)}
        if out is None:
            return result
        from lungsdk.views import save_nodules

        return replace(result, files=[str(path) for path in save_nodules(volume, outlines, result, Path(out), dicom)])

    def _outcome(self, volume: Volume, click: np.ndarray) -> Measured | Refusal:
        try:
            return measure(self.engine.run, volume, click)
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


def check_points(at: Points) -> np.ndarray:
    how = "in patient coordinates (LPS, mm): --at X,Y,Z or --points CSV, or at=[(x, y, z)] in Python"
    try:
        points = np.atleast_2d(np.asarray(at, float))
    except (TypeError, ValueError) as error:
        raise LungSDKError(f"Give each point as three numbers {how}.") from error
    if not points.size:
        raise LungSDKError(f"This model measures the nodule at a point. Give one {how}.")
    if points.shape[1:] != (3,) or not np.isfinite(points).all():
        raise LungSDKError(f"Give each point as three numbers {how}.")
    if len(points) > MAX_POINTS:
        raise LungSDKError(f"There are {len(points):,} points, and the limit is {MAX_POINTS:,}.")
    return points
