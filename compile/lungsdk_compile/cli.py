"""`lungsdk compile`."""

import argparse
from pathlib import Path

from lungsdk.bundle import Bundle
from lungsdk_compile.compiler import compile_run


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="lungsdk compile", description="Turn a run into a bundle, in FP32 and INT8.")
    parser.add_argument("run", type=Path, metavar="RUN", help="a folder that `lungsdk train` wrote")
    parser.add_argument("--out", type=Path, required=True, metavar="BUNDLE", help="the bundle's folder")
    parser.add_argument("--model-version", default="1", metavar="TEXT", help="shown in every result (default: 1)")
    flags = parser.parse_args(arguments)
    print(_table(compile_run(flags.run, flags.out, flags.model_version)))
    return 0


def _table(bundle: Bundle) -> str:
    lines = ["precision  runtime         MB  flags changed  drift p95    AUC  AUC drop  gate"]
    for artifact in bundle.manifest["artifacts"]:
        megabytes = (bundle.path / artifact["file"]).stat().st_size / 1e6
        lines += [
            f"{artifact['precision']:9}  {runtime:11}  {megabytes:5.1f}  {quality['flags_changed']:13.1%}  "
            f"{quality['drift_p95']:9.4f}  {quality['auc']:.3f}  {quality['auc_drop']:8.4f}  "
            f"{'passed' if quality['passed'] else 'FAILED: it will not be used'}"
            for runtime, quality in artifact["quality"].items()
        ]
    return "\n".join(lines)
