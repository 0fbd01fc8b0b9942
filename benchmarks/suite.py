"""The command's options, and which benchmarks each model gets."""

import tempfile
import warnings
from pathlib import Path

import click

import ensemble
import films
import inputs
import interfaces
import lungsdk
import report
import series
import systems
import web
from lungsdk.bundle import shipped_models
from lungsdk.cli import demo_film
from lungsdk.cli.options import PATH
from lungsdk.tasks.ct import CtMeasurement
from lungsdk.tasks.cxr import CxrDetection
from timing import Bench


def _films(bench: Bench, model: lungsdk.Model, library: Path | None, quick: bool) -> None:
    films.measure(bench, model, [1000] if quick else [1000, 2000, 4300])
    interfaces.measure(bench, model, library, [2] if quick else [20, 200])
    posted = {"The demo film": demo_film()}
    if not quick:
        made = inputs.films(bench.folder, 2000)
        posted |= {f"2000 px, {form}": made[form] for form in ("JPEG lossless", "JPEG")}
    web.measure(bench, model, posted, [100, 200] if quick else [1000, 100_000])


def _series(bench: Bench, model: lungsdk.Model, library: Path | None, quick: bool) -> None:
    series.measure(bench, model, [100] if quick else [100, 1000])


def _other(bench: Bench, model: lungsdk.Model, library: Path | None, quick: bool) -> None:
    systems.measure(bench, model)


BY_TASK = {CxrDetection.name: _films, CtMeasurement.name: _series}


@click.command()
@click.option("--model", "models", multiple=True, metavar="NAME|BUNDLE", help="Default: the shipped models.")
@click.option("--run", "runs", multiple=True, type=PATH, help="A published system's run, to compile and race.")
@click.option("--data", type=PATH, metavar="DIR", help="Holds nih-cxr, lidc-cubes and the like, for accuracy.")
@click.option("--library", type=PATH, metavar="FILE", help="The built C library.")
@click.option("--out", type=PATH, default="benchmark-results", metavar="DIR", show_default=True)
@click.option("--quick", is_flag=True, help="Small inputs and few calls, to see that it all runs.")
def suite(
    models: tuple[str, ...], runs: tuple[Path, ...], data: Path | None, library: Path | None, out: Path, quick: bool
) -> None:
    """Latency against accuracy, beside the peers."""
    warnings.simplefilter("ignore")  # the peers warn on every film
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), 0.05 if quick else 0.6, data)
        everything = not models and not runs
        for model in map(lungsdk.load, shipped_models() if everything else models):
            BY_TASK.get(model.task.name, _other)(bench, model, library, quick)
        for run in runs:
            systems.measure_run(bench, run)
        if everything:
            ensemble.measure(bench)
    print(report.write(bench.rows, out))
