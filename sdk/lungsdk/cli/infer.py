"""`lungsdk infer` and `lungsdk demo`: from the command's options to results, and printing them."""

import sys
import time
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import click

from lungsdk.api import Model
from lungsdk.api.pairing import ClinicalRows
from lungsdk.api.worker import Worker
from lungsdk.cli.options import PATH, ModelChoice, model_options
from lungsdk.core.errors import LungSDKError
from lungsdk.core.files import DICOM_SUFFIX
from lungsdk.core.parallel import map_ahead
from lungsdk.core.result import NOTICE, Result
from lungsdk.readers.folders import ImageFiles
from lungsdk.tables.points import parse_point, read_points
from lungsdk.tasks.base import CaseKind
from lungsdk.writers.text import FORMATS, csv_header, printable

DEMO_FILM = "RG1_UNCR.dcm"
PROGRESS_SECONDS = 2


@dataclass(frozen=True)
class Request:
    inputs: tuple[str, ...]
    out: Path | None
    dicom: bool = False
    clinical: Path | None = None
    options: dict[str, Any] = field(default_factory=dict)  # the points, series or mask that make the input a case


@click.command(short_help="Assess images.")
@click.argument("inputs", nargs=-1, metavar="INPUT...", type=click.Path(readable=False))
@click.option("--format", "form", type=click.Choice(list(FORMATS)), default="text")
@click.option("--out", type=PATH, metavar="DIR", help="Keep the results, pictures and a worklist here.")
@click.option("--dicom", is_flag=True, help="With --out, also write DICOM reports and pictures.")
@click.option("--at", multiple=True, metavar="X,Y,Z", help="CT: a nodule's position (LPS, mm).")
@click.option("--points", type=PATH, metavar="CSV", help="CT: a table of positions, with columns x, y and z.")
@click.option("--series", metavar="UID", help="CT: the series to take, where there are several.")
@click.option("--mask", type=PATH, metavar="FILE", help="The nodule's outline on a CT slice.")
@click.option("--clinical", type=PATH, metavar="TABLE", help="Rows for a clinical model, named by a second --model.")
@model_options
def infer(
    choice: ModelChoice,
    form: str,
    at: tuple[str, ...],
    points: Path | None,
    series: str | None,
    mask: Path | None,
    **request: Any,
) -> int:
    """Assess films or folders of films, or one CT series."""
    clicks = [*map(parse_point, at), *(read_points(points) if points else [])]
    options = {name: value for name, value in (("at", clicks), ("series", series), ("mask", mask)) if value}
    return _run(choice, Request(options=options, **request), form)


@click.command()
@click.option("--out", type=PATH, default="lungsdk-demo", metavar="DIR", show_default=True)
@model_options
def demo(choice: ModelChoice, out: Path) -> int:
    """Mark a public chest film."""
    return _run(choice, Request((str(demo_film()),), out), "text")


def demo_film() -> Path:
    from pydicom.data import get_testdata_file

    path = get_testdata_file(DEMO_FILM, download=False)
    if not isinstance(path, str):
        raise LungSDKError("The demo film is not installed: pip install pydicom-data.")
    return Path(path)


def _run(choice: ModelChoice, request: Request, form: str) -> int:
    with ExitStack() as held:
        workers = [held.enter_context(choice.start_worker(name)) for name in choice.names]
        worker, clinical = _roles(workers, request)
        if clinical and choice.threshold is not None:
            raise LungSDKError("Two models each keep their own threshold, so leave out --threshold.")
        _check(worker.model, request)
        print(*(each.model for each in workers), sep="\n", file=sys.stderr)
        files = ImageFiles(request.inputs, worker.is_stray)
        results = held.enter_context(closing(_results(worker, clinical, files, request)))
        return _print(results, files, request, form)


def _print(results: Iterable[Result], files: ImageFiles, request: Request, form: str) -> int:
    if form == "csv":
        print(csv_header())
    counts, without_dicom = Counter[bool | None](), 0
    for result in results:
        print(FORMATS[form](result))
        counts[result.flagged] += 1
        without_dicom += request.dicom and not any(file.endswith(DICOM_SUFFIX) for file in result.files)
        files.skipped += result.skipped_files

    summary = f"{counts[True]} flagged, {counts[False]} not flagged, {counts[None]} not assessed"
    if files.skipped:
        summary += f", {files.skipped} other {'file' if files.skipped == 1 else 'files'} skipped"
    if without_dicom:
        print(
            f"No DICOM was written for {without_dicom}, whose header names no study or cannot be used.", file=sys.stderr
        )
    if request.out:
        print(f"The worklist is {printable(str(request.out / 'index.html'))}", file=sys.stderr)
    print(f"{summary}. {NOTICE}.", file=sys.stderr)
    return 1 if counts[None] else 0


def _roles(workers: list[Worker], request: Request) -> tuple[Worker, Worker | None]:
    """The model for the inputs, and any second one for each image's clinical row."""
    for_rows = [worker for worker in workers if worker.model.task.case is CaseKind.ROW]
    others = [worker for worker in workers if worker not in for_rows]
    if len(for_rows) > 1 or len(others) > 1:
        raise LungSDKError("Name one model, or one for images and one for clinical rows.")
    if request.clinical and not for_rows:
        raise LungSDKError("--clinical needs a clinical model too. Add a second --model.")
    if len(workers) == 1:
        return workers[0], None
    if not request.clinical:
        raise LungSDKError("Two models need --clinical TABLE.")
    return others[0], for_rows[0]


def _check(model: Model, request: Request) -> None:
    if not request.inputs and not (request.clinical and model.task.case is CaseKind.ROW):
        raise LungSDKError("Name a file or folder to assess.")
    if request.dicom:
        if not request.out:
            raise LungSDKError("--dicom needs --out.")
        model.check_writes_dicom()
    if {"at", "series"} & (request.options.keys() - model.task.options):
        raise LungSDKError("--at, --points and --series are for CT. Add --model ct-nodule.")
    model.task.check_options(request.options)
    if request.options and len(request.inputs) != 1:
        raise LungSDKError("Points and masks belong to one series or slice. Name that, and nothing else.")


def _results(worker: Worker, clinical: Worker | None, files: ImageFiles, request: Request) -> Generator[Result]:
    task = worker.model.task
    walks_folders = task.case is CaseKind.IMAGE and not request.options
    named: Iterable[Any] = files if walks_folders else request.inputs
    if request.clinical and not clinical:
        named = [*request.inputs, request.clinical]
    sources: Iterable[Any] = (case for each in named for case in task.cases_in(each))
    rows = None
    if request.clinical and clinical:
        sources = list(sources)
        rows = ClinicalRows(clinical, request.clinical, sources)

    def with_row(result: Result) -> Result:
        return rows.add_to(result) if rows else result

    if not request.out:
        yield from map(with_row, map_ahead(partial(worker.predict, **request.options), sources, worker.threads))
        return
    from lungsdk.clinic.batch import assess_files, assess_sources
    from lungsdk.clinic.results_folder import ResultsFolder

    sources = list(sources)  # before anything is written, which may be among them
    with ResultsFolder(worker, request.out, request.dicom) as folder:
        if walks_folders and not rows:
            yield from _with_progress(assess_files(folder, sources), len(sources))
        else:
            yield from assess_sources(folder, sources, request.options, with_row)


def _with_progress(results: Iterable[Result], total: int) -> Iterator[Result]:
    start = shown = time.monotonic()
    for done, result in enumerate(results, 1):
        yield result
        if (now := time.monotonic()) - shown > PROGRESS_SECONDS or done == total:
            shown, minutes = now, (now - start) / done * (total - done) / 60
            left = f", about {minutes:.0f} min left" if minutes > 1 else ""
            print(f"{done:,} of {total:,}{left}", file=sys.stderr)
