"""`lungsdk infer`: from the command's options to results, and printing them."""

import argparse
import sys
from collections import Counter
from collections.abc import Iterable
from typing import Any

import lungsdk
from lungsdk.classifier import Classifier
from lungsdk.ct import CtModel, check_points
from lungsdk.cxr import CxrModel
from lungsdk.errors import LungSDKError
from lungsdk.formats import CSV_COLUMNS, FORMATS, printable
from lungsdk.inputs import DICOM_SUFFIX, ImageFiles
from lungsdk.model import Model
from lungsdk.paired import with_rows
from lungsdk.points import parse_point, read_points
from lungsdk.result import Result
from lungsdk.system import System


def load_model(options: argparse.Namespace, name: str | None = None) -> Model:
    """Without a `name`, the last model that the options name."""
    chosen = {option: getattr(options, option) for option in ("runtime", "precision", "threshold", "threads")}
    return lungsdk.load(_model_names(options)[-1] if name is None else name, **chosen)


def _model_names(options: argparse.Namespace) -> list[str]:
    return options.model or ["cxr-nodule"]


def infer(options: argparse.Namespace) -> int:
    models = [load_model(options, name) for name in _model_names(options)]
    files = ImageFiles(options.inputs, arrays=any(isinstance(model, System) for model in models))
    results = _results(models, files, options)
    print(*models, sep="\n", file=sys.stderr)
    if options.format == "csv":
        print(",".join(CSV_COLUMNS))
    counts, without_dicom = Counter[bool | None](), 0
    for result in results:
        print(FORMATS[options.format](result))
        counts[result.flagged] += 1
        without_dicom += options.dicom and not any(file.endswith(DICOM_SUFFIX) for file in result.files)
        files.skipped += result.skipped_files
    summary = f"{counts[True]} flagged, {counts[False]} not flagged, {counts[None]} not assessed"
    if files.skipped:
        summary += f", {files.skipped} other {'file' if files.skipped == 1 else 'files'} skipped"
    if without_dicom:
        print(f"No DICOM was written for {without_dicom}, which name no study to join.", file=sys.stderr)
    if options.out:
        print(f"The worklist is {printable(str(options.out / 'index.html'))}", file=sys.stderr)
    print(f"{summary}. Decision support, not a diagnosis.", file=sys.stderr)
    return 1 if counts[None] else 0


def _results(models: list[Model], files: ImageFiles, options: argparse.Namespace) -> Iterable[Result]:
    clinical = [model for model in models if isinstance(model, System) and model.reads_rows]
    imaging = [model for model in models if model not in clinical]
    if len(clinical) > 1 or len(imaging) > 1:
        raise LungSDKError("Name one model, or one for images and one for clinical rows.")
    if options.clinical and not clinical:
        raise LungSDKError("--clinical needs a clinical model too. Add a second --model.")
    if not options.inputs and (imaging or not options.clinical):
        raise LungSDKError("Name a file or folder to assess.")
    if options.dicom and not (options.out and imaging and isinstance(imaging[0], CxrModel | CtModel)):
        raise LungSDKError("--dicom needs --out, and a model such as cxr-nodule or ct-nodule.")
    if imaging and clinical and (not options.clinical or options.threshold is not None):
        raise LungSDKError("Two models need --clinical TABLE, and each keeps its own threshold.")
    model = (imaging or clinical)[0]
    given = _case_options(model, options)
    written = {"out": options.out} | ({"dicom": True} if options.dicom else {})
    results: Iterable[Result]
    if not imaging:
        results = model.predict_many(filter(None, [*options.inputs, options.clinical]))
    elif given:
        results = (model.predict(name, **given, **written) for name in options.inputs)
    elif isinstance(model, Classifier):
        results = model.predict_many(options.inputs)
    elif options.out and not clinical:
        from lungsdk.clinic.batch import assess_files

        return assess_files(model, list(files), options.out, options.dicom)
    else:
        results = model.predict_many(files, **written)
    if imaging and clinical:
        results = with_rows(list(results), clinical[0], options.clinical)
    if not options.out:
        return results
    from lungsdk.clinic.batch import record_results

    return record_results(model, results, options.out)


def _case_options(model: Model, options: argparse.Namespace) -> dict[str, Any]:
    """The points, series or mask that make the one input a case."""
    points = [*map(parse_point, options.at), *(read_points(options.points) if options.points else [])]
    given = {
        name: value for name, value in (("at", points), ("series", options.series), ("mask", options.mask)) if value
    }
    if options.mask and not isinstance(model, System):
        raise LungSDKError(f"{model.bundle.manifest['name']} takes no mask.")
    if given and not isinstance(model, CtModel | System):
        raise LungSDKError("--at, --points and --series are for CT. Add --model ct-nodule.")
    if isinstance(model, CtModel):
        check_points(points)
    if given and len(options.inputs) != 1:
        raise LungSDKError("Points and masks belong to one series or slice. Name that, and nothing else.")
    return given
