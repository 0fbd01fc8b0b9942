"""How well a published system labels the cases of a data set."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lungsdk.core.errors import DataError
from lungsdk.core.result import Result
from lungsdk.datasets.labelled_set import LabelledCase, patient_of
from lungsdk.evaluation.classes import WITH_MASK, Answers
from lungsdk.evaluation.copies import check_one_label
from lungsdk.evaluation.report import Report
from lungsdk.tables import Row

if TYPE_CHECKING:
    from lungsdk.tasks.prepared import PreparedClassification


def evaluate(task: "PreparedClassification", data: Path, split: str) -> Report:
    rows = task.step.labelled_set(data).in_split(split, task.manifest.split)
    cases = [(row, case) for row, case in zip(rows, task.step.labelled(rows), strict=True) if case]
    for row, case in cases:
        if case.label not in task.manifest.labels:
            raise row.fault("label", f"must be one of {', '.join(task.manifest.labels)}")
    results = list(task.results(case.source for _, case in cases))
    reasons = [result.reason for result in results if result.reason]
    _check_labels(cases, results)
    alone, masked = _answers(task, cases, results), None
    if cases and all(case.mask for _, case in cases):
        with_masks = [task.assess(case.source, mask=case.mask).result for _, case in cases]
        masked, results = _answers(task, cases, with_masks), results if alone else with_masks
    if not (plainest := alone or masked):
        raise DataError(f"No case in {data} could be assessed. {reasons[0].message if reasons else ''}")
    figures = alone.figures() if alone else {}
    if masked:
        figures |= {f"{name}, {WITH_MASK}": figure for name, figure in masked.figures().items()}
    refused = Counter(reason.code for reason in reasons)
    names = np.array([str(row) for (row, _), result in zip(cases, results, strict=True) if result.classes])
    return Report(split, len(cases), refused, figures, plainest.positive, plainest.scores, names, plainest.patients)


def _check_labels(cases: list[tuple[Row, LabelledCase]], results: list[Result]) -> None:
    """One slice may hold two nodules, each with its own mask and label."""
    scored = [
        (case.source, case.label, result.score)
        for (_, case), result in zip(cases, results, strict=True)
        if isinstance(case.source, Path) and not case.mask and result.score is not None
    ]
    check_one_label(scored, Path.read_bytes)


def _answers(
    task: "PreparedClassification", cases: list[tuple[Row, LabelledCase]], results: list[Result]
) -> Answers | None:
    answered = [(*each, result.classes) for each, result in zip(cases, results, strict=True) if result.classes]
    if not answered:
        return None
    return Answers(
        truth=np.array([task.manifest.labels.index(case.label) for _, case, _ in answered]),
        probabilities=np.array([list(classes.values()) for *_, classes in answered]),
        patients=np.array([patient_of(row) for row, *_ in answered]),
        sizes=[case.sizes for _, case, _ in answered],
        flagging=task.flagging,
        threshold=task.threshold,
    )
