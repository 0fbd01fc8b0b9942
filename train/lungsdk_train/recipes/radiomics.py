"""Tell benign from malignant nodules by 18 measurements of size and texture."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from lungsdk.datasets.crops import LABELS
from lungsdk.evaluation.metrics import auc
from lungsdk.tasks.prepared.steps.radiomics import FEATURES, Radiomics
from lungsdk_train import plots
from lungsdk_train.recipes import FOLDS, option
from lungsdk_train.systems.design import Design, Example
from lungsdk_train.systems.fitting import Fitted
from lungsdk_train.systems.heads import HEADS
from lungsdk_train.systems.study import study
from lungsdk_train.trained import Trained
from lungsdk_train.trainer import Trainer

COMPONENTS = 4


@dataclass(frozen=True)
class Options:
    classifier: str = option("logistic", "which of the paper's ten", HEADS)
    folds: int = option(6, FOLDS)


def train(data: Path, options: Options, trainer: Trainer) -> Trained:
    design = Design(
        step=Radiomics(),
        labels=LABELS,
        positive=LABELS[1:],
        body="Flat",
        head=lambda folds, seed: make_pipeline(
            StandardScaler(), PCA(COMPONENTS), HEADS[options.classifier](folds, seed)
        ),
        pictures=_features,
    )
    return study(design, data, trainer, options.folds)


def _features(fitted: Fitted, examples: list[Example]) -> dict[str, Figure]:
    table, labels = (
        fitted.outputs([each.samples[0][0] for each in examples], "values"),
        [each.label for each in examples],
    )
    alone = np.array([auc(np.equal(labels, LABELS[1]), column) for column in table.T])
    return {
        "Feature ranking, on held-out nodules": plots.ranking(
            list(FEATURES), np.maximum(alone, 1 - alone), "AUC alone"
        ),
        "t-SNE of the principal components": plots.embedding(fitted.head[:-1].transform(table), labels),
    }
