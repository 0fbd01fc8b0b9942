"""How well a detector tells films apart, and how many of their boxes it finds."""

import copy
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from lungsdk.core.errors import DataError
from lungsdk.core.findings import Mark
from lungsdk.datasets.films import Box, LabelledFilm, films_stood_for, labelled_films
from lungsdk.datasets.labelled_set import LabelledSet
from lungsdk.evaluation.copies import check_one_label
from lungsdk.evaluation.metrics import Figure, Statistic, auc_figure, bootstrap, proportion
from lungsdk.evaluation.report import Report
from lungsdk.readers.film import read_film
from lungsdk.tasks.base import Task

Figures = Iterator[tuple[str, Figure | None]]
FALSE_MARK_RATES = (0.25, 0.5, 1, 2)


def evaluate(task: Task[Any], data: Path, split: str) -> Report:
    labelled = LabelledSet.read(data)
    rows = labelled.in_split(split, task.manifest.split)
    listed, stood_for = labelled_films(labelled, rows), films_stood_for(rows)
    unfiltered = copy.copy(task)
    unfiltered.threshold = 0  # marks below the threshold count at the higher false-mark rates
    results = list(unfiltered.results(film.path for film in listed))
    reasons = [result.reason for result in results if result.reason]
    films = [film for film, result in zip(listed, results, strict=True) if not result.reason]
    marks = [result.findings for result in results if not result.reason]
    if not films:
        raise DataError(f"No film could be assessed. The first, {listed[0].path}: {reasons[0].message}")
    scores = np.array([film_marks[0].score for film_marks in marks])
    paths, positive = [film.path for film in films], np.array([film.positive for film in films])
    check_one_label(
        zip(paths, positive.astype(int), scores, strict=True), lambda path: read_film(path).pixels.tobytes()
    )
    patients, found = np.array([film.patient for film in films]), _box_statistics(films, marks)
    weights = None if stood_for is None else stood_for[[not result.reason for result in results]]
    figures = dict(_film_figures(films, scores, weights, task.threshold))
    for name, (statistic, boxes) in found.items():
        figure = bootstrap(statistic, patients) if boxes else None
        figures[name] = figure and replace(figure, count=boxes)
    figures.update(_fit_figures(films, marks, task.threshold))
    refused = Counter(reason.code for reason in reasons)
    statistics = {name: statistic for name, (statistic, boxes) in found.items() if boxes}
    names = np.array(paths, str)
    return Report(split, len(listed), refused, figures, positive, scores, names, patients, statistics, weights)


def found_scores(boxes: list[Box], marks: list[Mark]) -> list[float]:
    """For each box, the score of the strongest mark whose centre lies in it, one mark to a box; else -1."""
    found = [-1.0] * len(boxes)
    for mark in marks:
        for index, box in enumerate(boxes):
            if found[index] < 0 and _lies_in(mark, box):
                found[index] = mark.score
                break
    return found


def _film_figures(
    films: list[LabelledFilm], scores: np.ndarray, weights: np.ndarray | None, threshold: float
) -> Figures:
    weights = np.ones(len(films)) if weights is None else weights
    positive = np.array([film.positive for film in films])
    patients = np.array([film.patient for film in films])
    yield "AUC", auc_figure(positive, scores, patients, np.full(len(films), True), weights)
    yield "sensitivity", proportion(scores[positive] >= threshold, weights[positive])
    yield "specificity", proportion(scores[~positive] < threshold, weights[~positive])

    ages = np.array([film.age for film in films], float)
    groups = {
        "against negatives with other findings": [film.positive or bool(film.findings) for film in films],
        "nodules without a mass": [
            not film.positive or film.findings & {"nodule", "mass"} == {"nodule"} for film in films
        ],
        "masses": [not film.positive or "mass" in film.findings for film in films],
        **{f"view {view}": [film.view == view for film in films] for view in ("PA", "AP")},
        **{f"sex {sex}": [film.sex[:1] == sex for film in films] for sex in "FM"},
        "age under 50": ages < 50,
        "age 50 and over": ages >= 50,
    }
    for name, chosen in groups.items():
        yield f"AUC, {name}", auc_figure(positive, scores, patients, np.array(chosen), weights)


def _box_statistics(films: list[LabelledFilm], marks: list[list[Mark]]) -> dict[str, tuple[Statistic, int]]:
    """Each share of boxes found, and the number of boxes that it is of."""
    false_marks = [
        [mark.score for mark in own] if not film.positive else [] for film, own in zip(films, marks, strict=True)
    ]
    false_scores = np.zeros((len(films), max(map(len, marks))))
    for row, own in zip(false_scores, false_marks, strict=True):
        row[: len(own)] = own
    negative = np.array([not film.positive for film in films])
    owners = np.array([index for index, film in enumerate(films) for _ in film.boxes], int)
    kinds = np.array([box.finding for film in films for box in film.boxes], str)
    found = np.array([score for film, own in zip(films, marks, strict=True) for score in found_scores(film.boxes, own)])

    def share_found(rate: float, chosen: np.ndarray, cases: np.ndarray) -> float:
        weights = np.bincount(cases, minlength=len(films))[owners] * chosen
        allowed = int(rate * negative[cases].sum())
        if not weights.any() or not negative[cases].any():
            return math.nan
        ranked = np.sort(false_scores[cases], axis=None)[::-1]
        return float(np.average(found > (ranked[allowed] if allowed < len(ranked) else 0), weights=weights))

    every = np.full(len(found), True)
    wanted = {f"boxes found at {rate} false marks a negative film": (rate, every) for rate in FALSE_MARK_RATES}
    wanted |= {f"{kind} boxes found at 1 false mark": (1, kinds == kind) for kind in ("nodule", "mass")}
    return {name: (partial(share_found, rate, chosen), int(chosen.sum())) for name, (rate, chosen) in wanted.items()}


def _fit_figures(films: list[LabelledFilm], marks: list[list[Mark]], threshold: float) -> Figures:
    """How the marks that reach the threshold fit the boxes that they lie in."""
    found = [
        (film.patient, box.corners, inside[0].box, len(inside))
        for film, own in zip(films, marks, strict=True)
        for box in film.boxes
        if (inside := [mark for mark in own if mark.score >= threshold and _lies_in(mark, box)])
    ]
    if not found:
        return
    patients, boxes, strongest, counts = map(np.array, zip(*found, strict=True))
    wanted, given = (np.sqrt((each[:, 2:] - each[:, :2]).prod(1)) for each in (boxes, strongest))
    errors = np.abs(given / wanted - 1)
    yield "marked boxes that have one mark", proportion(counts == 1)
    yield "median error of a mark's size", bootstrap(lambda cases: float(np.median(errors[cases])), patients)


def _lies_in(mark: Mark, box: Box) -> bool:
    (x0, y0, x1, y1), x, y = box.corners, (mark.box[0] + mark.box[2]) / 2, (mark.box[1] + mark.box[3]) / 2
    return x0 <= x <= x1 and y0 <= y <= y1
