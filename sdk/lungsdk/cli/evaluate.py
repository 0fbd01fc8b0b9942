"""`lungsdk evaluate`."""

import json
from pathlib import Path

import click

from lungsdk.cli.options import PATH, ModelChoice, model_options
from lungsdk.datasets.labelled_set import SPLITS
from lungsdk.evaluation.threshold import parse_share


@click.command()
@click.option("--data", type=PATH, required=True, help="See docs/data.md.")
@click.option("--split", type=click.Choice(SPLITS), default="test", show_default=True)
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text")
@click.option("--sensitivity", metavar="SHARE", help="Give the threshold for this sensitivity, such as 0.9.")
@click.option("--specificity", metavar="SHARE", help="Give the threshold for this specificity, such as 0.9.")
@model_options
def evaluate(choice: ModelChoice, data: Path, split: str, form: str, **aims: str | None) -> None:
    """Measure a model on labelled data."""
    wanted = {measure: parse_share(text) for measure, text in sorted(aims.items()) if text}
    model = choice.load()
    report = model.task.evaluate(data, split).aiming_at(wanted)
    if form == "json":
        ran = {"runtime": model.runtime, "precision": model.precision, "threshold": model.threshold}
        print(json.dumps({"model": model.bundle.manifest.identity, **ran, **report.to_dict()}, indent=1))
    else:
        print(model, report, sep="\n")
