"""Rate lung cancer risk from a row of symptoms and exposures."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from lungsdk.core.errors import DataError
from lungsdk.tables import Row, keyword
from lungsdk.tasks.prepared.steps import View
from lungsdk.tasks.prepared.steps.clinical import ClinicalRow
from lungsdk_train import plots
from lungsdk_train.recipes import FOLDS, option
from lungsdk_train.systems.design import Design, Example, Phase, labels_in
from lungsdk_train.systems.fitting import Fitted
from lungsdk_train.systems.study import study
from lungsdk_train.trained import Trained
from lungsdk_train.trainer import Trainer

NOT_FEATURES = {"", "label", "patient_id", "id", "index", "file", "split"}
DEMOGRAPHICS = ("age", "gender", "sex")
ORDER = ("low", "medium", "high")
SCALES = (
    "air_pollution alcohol_use dust_allergy occupational_hazards genetic_risk chronic_lung_disease balanced_diet "
    "obesity smoking passive_smoker chest_pain coughing_of_blood fatigue weight_loss shortness_of_breath wheezing "
    "swallowing_difficulty clubbing_of_finger_nails frequent_cold dry_cough snoring"
)
PUBLISHED_RANGES = {"age": [1.0, 120], "gender": [1.0, 2]} | {name: [1.0, 9] for name in SCALES.split()}


@dataclass(frozen=True)
class Options:
    positive: str = option("high", "the label that flags a row")
    epochs: int = option(15, "at most")
    folds: int = option(5, FOLDS)


def train(data: Path, options: Options, trainer: Trainer) -> Trained:
    rows = ClinicalRow({}).labelled_set(data).rows
    ranges = _ranges(rows)
    present = labels_in(rows, [keyword(row.text("label")) for row in rows])
    labels = [label for label in ORDER if label in present] + [label for label in present if label not in ORDER]
    if keyword(options.positive) not in labels:
        raise DataError(f"--positive must be one of the table's labels: {', '.join(labels)}.")
    # The published table repeats its rows with other ages, so those say nothing of whether two rows are one person.
    telling = [name not in DEMOGRAPHICS for name in ranges]
    design = Design(
        step=ClinicalRow(ranges),
        labels=labels,
        positive=[keyword(options.positive)],
        body="Ann",
        settings={"features": len(ranges)},
        phases=[Phase(options.epochs, 3e-3)],
        likeness=lambda values: values[telling] if any(telling) else values,
        pictures=lambda fitted, examples: _importance(fitted, examples, list(ranges)),
    )
    return study(design, data, trainer, options.folds, also_at_random=True)


def _ranges(rows: list[Row]) -> dict[str, list[float]]:
    """The published table's scales. In any other, every further column is a feature, with room beyond its values."""
    columns = sorted({column for row in rows for column in row.cells} - NOT_FEATURES)
    if set(columns) >= set(PUBLISHED_RANGES):
        return PUBLISHED_RANGES
    if not columns:
        raise DataError(f"{rows[0].path} has no column of features.")
    values = np.array([[row.number(column) for row in rows] for column in columns])
    room = np.ptp(values, axis=1) / 2
    return dict(zip(columns, np.column_stack([values.min(1) - room, values.max(1) + room]).tolist(), strict=True))


def _importance(fitted: Fitted, examples: list[Example], names: list[str]) -> dict[str, Figure]:
    table = np.array([example.samples[0][0].inputs["input"] for example in examples])
    shuffled = np.random.default_rng(0).permutation(table)

    def probabilities(rows: np.ndarray) -> np.ndarray:
        return fitted.probabilities([View({"input": row}) for row in rows])

    moved = [
        np.abs(probabilities(np.where(one, shuffled, table)) - probabilities(table)).sum(1).mean() / 2
        for one in np.eye(len(names))
    ]
    return {"Feature ranking": plots.ranking(names, np.array(moved), "Probability that moves when it is shuffled")}
