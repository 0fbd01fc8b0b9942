"""A run's report: one HTML file that needs no other."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import numpy as np
from matplotlib.figure import Figure

from lungsdk.core.files import write_whole
from lungsdk.writers.text import printable
from lungsdk_train import plots
from lungsdk_train.trained import Section, Trained

REPORT = "report.html"
SUMMARY = ("AUC", "accuracy", "MCC")

matplotlib.rcParams["text.parse_math"] = False  # a label with two dollar signs is not a formula


def write_report(folder: Path, training: dict[str, Any], trained: Trained, curves: dict[str, np.ndarray]) -> str:
    """Returns the main figures as text."""
    pictures = {f"{each.title}: curves": plots.performance(each.answers, each.labels) for each in trained.sections}
    if curves := {name: curve for name, curve in curves.items() if len(curve)}:
        pictures["Learning curves"] = plots.learning_curves(curves)
    pages = jinja2.Environment(loader=jinja2.PackageLoader("lungsdk_train", "."), autoescape=True)
    page = pages.get_template("report.html.jinja").render(
        training=training,
        trained=trained,
        measures=dict.fromkeys(name for section in trained.sections for name in section.figures),
        pictures={title: _embedded(figure) for title, figure in (pictures | trained.pictures).items()},
    )
    write_whole(folder / REPORT, page.encode(errors="replace"))
    return "\n".join(map(_summary, trained.sections))


def _summary(section: Section) -> str:
    figures = (
        f"{name} {figure['value']:.3f} ({figure['low']:.3f} to {figure['high']:.3f})"
        for name, figure in section.figures.items()
        if name in SUMMARY or name.endswith("alone")
    )
    return printable(
        f"{section.title}, {len(section.answers.truth)} cases: {', '.join(figures)}. {section.note}".strip()
    )


def _embedded(figure: Figure) -> str:
    encoded = io.BytesIO()
    figure.savefig(encoded, format="png", dpi=80)
    return f"data:image/png;base64,{base64.b64encode(encoded.getvalue()).decode()}"
