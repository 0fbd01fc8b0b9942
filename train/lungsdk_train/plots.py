"""The plots of a run's report."""

import numpy as np
from matplotlib.figure import Figure
from sklearn.manifold import TSNE
from sklearn.metrics import ConfusionMatrixDisplay, precision_recall_curve, roc_curve

from lungsdk.evaluation.classes import Answers

RANKED = 20


def learning_curves(curves: dict[str, np.ndarray]) -> Figure:
    columns = min(4, len(curves))
    rows = -(-len(curves) // columns)
    figure = Figure((3.2 * columns, 2.4 * rows), layout="constrained")
    for place, (name, curve) in enumerate(curves.items(), 1):
        axes = figure.add_subplot(rows, columns, place, title=name, xlabel="Step")
        axes.plot(*curve.T[[0, 1]], ".-", label="training loss")
        if np.isfinite(curve[:, 2]).any():
            axes.plot(*curve.T[[0, 2]], ".-", label="held-out loss")
        axes.legend(fontsize="small")
    return figure


def performance(answers: Answers, labels: list[str]) -> Figure:
    figure = Figure((12.8, 4), layout="constrained")
    roc, precision, confusion = figure.subplots(1, 3)
    if 0 < answers.positive.mean() < 1:
        roc.plot(*roc_curve(answers.positive, answers.scores)[:2])
        precision.plot(*precision_recall_curve(answers.positive, answers.scores)[1::-1], drawstyle="steps-post")
    roc.plot([0, 1], [0, 1], ":", color="grey")
    roc.set(title="ROC", xlabel="1 - specificity", ylabel="Sensitivity")
    precision.axhline(answers.positive.mean(), linestyle=":", color="grey")
    precision.set(title="Precision and recall", xlabel="Recall", ylabel="Precision", ylim=(0, 1.02))
    display = ConfusionMatrixDisplay(answers.confusion(), display_labels=labels)
    display.plot(ax=confusion, cmap="Blues", colorbar=False, xticks_rotation=30, values_format="d")
    confusion.set(title="Confusion matrix", xlabel="First choice", ylabel="Label")
    return figure


def embedding(features: np.ndarray, labels: list[str]) -> Figure:
    places = TSNE(perplexity=min(30, (len(features) - 1) / 3), init="random", random_state=0).fit_transform(features)
    figure = Figure((6, 5), layout="constrained")
    axes = figure.add_subplot(xticks=[], yticks=[])
    for label in sorted(set(labels)):
        axes.plot(*places[np.equal(labels, label)].T, ".", label=label)
    axes.legend()
    return figure


def ranking(names: list[str], values: np.ndarray, measure: str) -> Figure:
    best = np.argsort(values)[-RANKED:]
    figure = Figure((7, 5), layout="constrained")
    figure.add_subplot(xlabel=measure).barh([names[index] for index in best], values[best])
    return figure


def gallery(pictures: list[tuple[str, np.ndarray]]) -> Figure:
    rows = -(-len(pictures) // 4)
    figure = Figure((12.8, 3.4 * rows), layout="constrained")
    for place, (title, picture) in enumerate(pictures, 1):
        axes = figure.add_subplot(rows, 4, place, xticks=[], yticks=[])
        axes.imshow(picture, cmap="gray")
        axes.set_title(title, fontsize="small")
    return figure
