"""`lungsdk infer`: from the command's options to results, and printing them."""

import argparse
import sys
from collections import Counter
from collections.abc import Iterable
from typing import Any

import lungsdk
from lungsdk.classifier import Classifier
from lungsdk.ct import CtModel
from lungsdk.errors import LungSDKError
from lungsdk.formats import CSV_COLUMNS, FORMATS
from lungsdk.inputs import ImageFiles
from lungsdk.model import Model
from lungsdk.paired import with_rows
from lungsdk.points import parse_point, read_points
from lungsdk.result import Result
from lungsdk.system import System


def load_model(options: argparse.Namespace, name: str) -> Model:
    chosen = {option: getattr(options, option) for option in ("runtime", "precision", "threshold", "threads")}
    return lungsdk.load(name, **chosen)


def infer(options: argparse.Namespace) -> int:
    models = [load_model(options, name) for name in options.model or ["cxr-nodule"]]
    files = ImageFiles(options.inputs, arrays=any(isinstance(model, System) for model in models))
    results = _results(models, files, options)
    print(*models, sep="\n", file=sys.stderr)
    if options.format == "csv":
        print(",".join(CSV_COLUMNS))
    counts = Counter[bool | None]()
    for result in results:
        print(FORMATS[options.format](result))
        counts[result.flagged] += 1
        files.skipped += result.skipped_files
    summary = f"{counts[True]} flagged, {counts[False]} not flagged, {counts[None]} not assessed"
    if files.skipped:
        summary += f", {files.skipped} other {'file' if files.skipped == 1 else 'files'} skipped"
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
    if not imaging:
        return clinical[0].predict_many([*options.inputs, *([options.clinical] if options.clinical else [])])
    if clinical and (not options.clinical or options.threshold is not None):
        raise LungSDKError("Two models need --clinical TABLE, and each keeps its own threshold.")
    results = _image_results(imaging[0], files, options)
    return with_rows(results, clinical[0], options.clinical, files.is_one_file) if clinical else results


def _image_results(model: Model, files: ImageFiles, options: argparse.Namespace) -> Iterable[Result]:
    points = [*map(parse_point, options.at), *(read_points(options.points) if options.points else [])]
    given: dict[str, Any] = {"at": points, "series": options.series, "mask": options.mask}
    given = {name: value for name, value in given.items() if value}
    if options.mask and not isinstance(model, System):
        raise LungSDKError(f"{model.bundle.manifest['name']} takes no mask.")
    if given and not isinstance(model, CtModel | System):
        raise LungSDKError("--at, --points and --series are for CT. Add --model ct-nodule.")
    if given or isinstance(model, CtModel):
        if len(options.inputs) > 1:
            raise LungSDKError("Points and masks belong to one series or slice. Name that, and nothing else.")
        return [model.predict(options.inputs[0], **given, out=options.out)]
    if isinstance(model, Classifier):
        if options.out:
            raise LungSDKError("A classifier draws no pictures, so it takes no --out.")
        return model.predict_many(options.inputs)
    return model.predict_many(files, out=options.out)
