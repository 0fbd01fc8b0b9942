"""The `lungsdk` command. Exit 0 when every case was assessed, 1 when any was not, and 2 for a wrong call."""

import argparse
import importlib
import json
import os
import sys
import warnings
from pathlib import Path

import lungsdk
from lungsdk.bundle import Bundle, shipped_models
from lungsdk.errors import LungSDKError
from lungsdk.formats import FORMATS, printable
from lungsdk.infer import infer, load_model
from lungsdk.manifest import SPLITS

# These commands live in packages that need their extra, so they are imported only when called.
EXTRAS = {
    "listen": ("dicomnet", "lungsdk.clinic.node", "assess the films that are sent by DICOM, and answer to a PACS"),
    "prepare": ("train", "lungsdk_train.lidc.cli", "make training folders from LIDC-IDRI as it is published"),
    "train": ("train", "lungsdk_train.cli", "train a model from a recipe"),
    "compile": ("compile", "lungsdk_compile.cli", "turn a run into a bundle"),
}
MEASURES = ("sensitivity", "specificity")
DEMO_FILM = "RG1_UNCR.dcm"


def main(arguments: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)  # type: ignore[union-attr]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a parser's warning can quote a patient's details
            if arguments and arguments[0] in EXTRAS:
                return _run_extra(arguments[0], arguments[1:])
            options = _parser().parse_args(_with_points_attached(arguments))
            return options.command(options)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would fail again as it exits
        return 1
    except (LungSDKError, OSError) as error:
        print(f"lungsdk: {printable(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def demo_film() -> Path:
    from pydicom.data import get_testdata_file

    path = get_testdata_file(DEMO_FILM, download=False)
    if not isinstance(path, str):
        raise LungSDKError("The demo film is not installed: pip install pydicom-data.")
    return Path(path)


def engine_options() -> argparse.ArgumentParser:
    engine = argparse.ArgumentParser(add_help=False)
    engine.add_argument(
        "--model", action="append", metavar="NAME|BUNDLE", help="cxr-nodule (default), ct-nodule or a folder"
    )
    engine.add_argument("--runtime", default="auto", help="auto (default), onnxruntime, openvino or tensorrt")
    engine.add_argument("--precision", default="auto", help="auto (default), int8, fp16 or fp32")
    engine.add_argument("--threshold", type=float, metavar="T", help="flag at this score (default: the model's own)")
    engine.add_argument("--threads", type=int, metavar="N", help="default: every core")
    return engine


def _with_points_attached(arguments: list[str]) -> list[str]:
    """argparse would take the value in `--at -47,30,9` for an option."""
    remaining = iter(arguments)
    return [f"--at={next(remaining, '')}" if argument == "--at" else argument for argument in remaining]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="lungsdk", description="Flag lung nodules offline. Decision support, not a cleared medical device."
    )
    parser.add_argument("--version", action="version", version=f"lungsdk {lungsdk.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    engine = engine_options()

    assess = commands.add_parser("infer", parents=[engine], help="assess images")
    assess.add_argument("inputs", nargs="*", metavar="INPUT", help="films or folders of films, or one CT series")
    assess.add_argument("--format", choices=FORMATS, default="text")
    assess.add_argument("--out", type=Path, metavar="DIR", help="keep the results, pictures and a worklist here")
    assess.add_argument("--dicom", action="store_true", help="with --out, also write DICOM reports and pictures")
    assess.add_argument("--at", action="append", default=[], metavar="X,Y,Z", help="CT: a nodule's position (LPS, mm)")
    assess.add_argument("--points", type=Path, metavar="CSV", help="CT: a table of positions, with columns x, y and z")
    assess.add_argument("--series", metavar="UID", help="CT: the series to take, where there are several")
    assess.add_argument("--mask", type=Path, metavar="FILE", help="the nodule's outline on a CT slice")
    assess.add_argument(
        "--clinical", type=Path, metavar="TABLE", help="rows for a clinical model, named by a second --model"
    )
    assess.set_defaults(command=infer)

    demo = commands.add_parser("demo", parents=[engine], help="mark a public chest film")
    demo.add_argument("--out", type=Path, default=Path("lungsdk-demo"), metavar="DIR", help="default: %(default)s")
    demo.set_defaults(
        command=_demo, format="text", at=[], points=None, series=None, mask=None, clinical=None, dicom=False
    )

    evaluate = commands.add_parser("evaluate", parents=[engine], help="measure a model on labelled data")
    evaluate.add_argument("--data", type=Path, required=True, metavar="PATH", help="see docs/data.md")
    evaluate.add_argument("--split", choices=SPLITS, default="test", help="default: %(default)s")
    evaluate.add_argument("--format", choices=("text", "json"), default="text")
    for measure in MEASURES:
        evaluate.add_argument(
            f"--{measure}", metavar="SHARE", help=f"give the threshold for this {measure}, such as 0.9"
        )
    evaluate.set_defaults(command=_evaluate)

    doctor = commands.add_parser("doctor", help="check this machine's engines and say what auto picks")
    doctor.add_argument("--model", metavar="NAME|BUNDLE", help="default: every shipped model")
    doctor.add_argument("--prepare", action="store_true", help="build every TensorRT engine now, and keep it")
    doctor.set_defaults(command=_doctor)

    for name, (*_, purpose) in EXTRAS.items():
        commands.add_parser(name, help=purpose)
    return parser


def _demo(options: argparse.Namespace) -> int:
    options.inputs = [str(demo_film())]
    return infer(options)


def _evaluate(options: argparse.Namespace) -> int:
    from lungsdk.evaluation import evaluate
    from lungsdk.evaluation.threshold import parse_share

    wanted = {measure: parse_share(text) for measure in MEASURES if (text := getattr(options, measure))}
    report = evaluate(load_model(options), options.data, options.split).aiming_at(wanted)
    print(json.dumps(report.to_dict(), indent=1) if options.format == "json" else report)
    return 0


def _doctor(options: argparse.Namespace) -> int:
    from lungsdk.doctor import examine

    bundles = [Bundle.open(name) for name in ([options.model] if options.model else shipped_models())]
    return 0 if examine(bundles, options.prepare) else 1


def _run_extra(name: str, arguments: list[str]) -> int:
    extra, module, _ = EXTRAS[name]
    try:
        return importlib.import_module(module).main(arguments)
    except ModuleNotFoundError as error:
        raise LungSDKError(
            f'`lungsdk {name}` needs {error.name}. In a clone of lungsdk, run: pip install ".[{extra}]"'
        ) from error
