"""`lungsdk evaluate`."""

import json
from pathlib import Path
from typing import Any

import click

from lungsdk.api import Model
from lungsdk.cli.options import PATH, ModelChoice, model_options
from lungsdk.core.errors import LungSDKError
from lungsdk.datasets.labelled_set import SPLITS
from lungsdk.evaluation.comparison import compare
from lungsdk.evaluation.report import Report
from lungsdk.evaluation.threshold import parse_share


@click.command()
@click.option("--data", type=PATH, required=True, help="See docs/data.md.")
@click.option("--split", type=click.Choice(SPLITS), default="test", show_default=True)
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text")
@click.option("--sensitivity", metavar="SHARE", help="Give the threshold for this sensitivity, such as 0.9.")
@click.option("--specificity", metavar="SHARE", help="Give the threshold for this specificity, such as 0.9.")
@model_options
def evaluate(choice: ModelChoice, data: Path, split: str, form: str, **aims: str | None) -> None:
    """Measure a model on labelled data. With --model twice, compare the two on the same cases."""
    if len(choice.names) > 2:
        raise LungSDKError("Give --model once, or twice to compare two models.")
    if len(choice.names) == 2 and choice.threshold is not None:
        raise LungSDKError("A threshold belongs to one model's scores, so two models cannot share --threshold.")
    wanted = {measure: parse_share(text) for measure, text in sorted(aims.items()) if text}
    models = list(map(choice.load, choice.names))
    measured = [(model, model.task.evaluate(data, split).aiming_at(wanted)) for model in models]
    described, texts = [_described(*each) for each in measured], [f"{model}\n{report}" for model, report in measured]
    whole = described[0]
    if len(models) == 2:
        comparison = compare(*((report, model.threshold) for model, report in measured))
        whole, texts = {"models": described, "comparison": comparison.to_dict()}, [*texts, str(comparison)]
    print(json.dumps(whole, indent=1) if form == "json" else "\n\n".join(texts))


def _described(model: Model, report: Report) -> dict[str, Any]:
    ran = {"runtime": model.runtime, "precision": model.precision, "threshold": model.threshold}
    return {"model": model.bundle.manifest.identity, **ran, **report.to_dict()}
