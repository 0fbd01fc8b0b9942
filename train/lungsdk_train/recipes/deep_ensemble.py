"""Tell benign from malignant small nodules, by an ensemble on a frozen ImageNet network's features."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from sklearn.feature_selection import SelectFromModel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

from lungsdk.datasets.crops import LABELS
from lungsdk.tasks.prepared.steps.crops import GrownRegion
from lungsdk_train import plots
from lungsdk_train.recipes import FOLDS, WEIGHTS, option
from lungsdk_train.systems.design import Design, Example, Folds, Phase
from lungsdk_train.systems.fitting import Fitted
from lungsdk_train.systems.heads import HEADS, VOTERS, voting
from lungsdk_train.systems.study import study
from lungsdk_train.trained import Trained
from lungsdk_train.trainer import Trainer

LEAST_IMPORTANCE = 0.001


@dataclass(frozen=True)
class Options:
    backbone: str = option("resnet50", "the frozen network", ("resnet50", "vgg16"))
    head: str = option("voting", "dense is the backbone with a plain head", ("voting", *VOTERS, "dense"))
    weights: str = option("imagenet", WEIGHTS)
    largest_mm: int = option(20, "where the manifest gives diameters, only nodules under this are used")
    epochs: int = option(10, "at most, for the dense head")
    folds: int = option(5, FOLDS)


def train(data: Path, options: Options, trainer: Trainer) -> Trained:
    def head(folds: Folds, seed: int) -> Any:
        ranker = XGBClassifier(n_estimators=60, max_depth=4, max_bin=32, colsample_bytree=0.5, random_state=seed)
        classifier = (voting if options.head == "voting" else HEADS[options.head])(folds, seed)
        return make_pipeline(SelectFromModel(ranker, threshold=LEAST_IMPORTANCE), StandardScaler(), classifier)

    design = Design(
        step=GrownRegion(options.largest_mm),
        labels=LABELS,
        positive=LABELS[1:],
        body="Backbone",
        settings={"name": options.backbone},
        weights=options.weights,
    )
    if options.head == "dense":
        return study(replace(design, phases=[Phase(options.epochs, 1e-3, "head")]), data, trainer, options.folds)
    return study(replace(design, head=head, pictures=_features), data, trainer, options.folds)


def _features(fitted: Fitted, examples: list[Example]) -> dict[str, Figure]:
    kept = fitted.head[:-1].transform(fitted.outputs([each.samples[0][0] for each in examples], "values"))
    importances = fitted.head[0].estimator_.feature_importances_
    names = [f"feature {number}" for number in range(len(importances))]
    return {
        f"t-SNE of the {kept.shape[1]} kept features, on held-out nodules": plots.embedding(
            kept, [each.label for each in examples]
        ),
        "The most important features": plots.ranking(names, importances, "XGBoost importance"),
    }
