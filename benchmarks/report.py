"""The measurements as JSON, as tables, and as a plot of latency against accuracy."""

import json
import os
import platform
from importlib import metadata
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from lungsdk.cli.doctor import machine

PACKAGES = (
    "lungsdk",
    "onnxruntime",
    "openvino",
    "tensorrt",
    "numpy",
    "pydicom",
    "torch",
    "nncf",
    "torchxrayvision",
    "monai",
)
FORMATS = {
    "ms": ".3g",
    "p95": ".3g",
    "p99": ".3g",
    "calls": "d",
    "ratio": ".2f",
    "per second": ".1f",
    "peak MB": ".0f",
    "MB": ".1f",
    "AUC": ".3f",
}


def write(rows: list[dict[str, Any]], out: Path) -> str:
    """Returns the tables."""
    out.mkdir(parents=True, exist_ok=True)
    installed = {each.name.lower(): each.version for each in metadata.distributions()}
    described = {
        "hardware": {"processor": _processor(), "cores": os.cpu_count(), "doctor": list(machine())[:2]},
        "versions": {name: installed[name] for name in PACKAGES if name in installed},
    }
    (out / "results.json").write_text(json.dumps(described | {"rows": rows}, indent=1), "utf-8")
    tables = "\n\n".join(
        _table(title, [row for row in rows if row["table"] == title])
        for title in dict.fromkeys(row["table"] for row in rows)
    )
    (out / "results.md").write_text(f"{tables}\n", "utf-8")
    _plot(rows).savefig(out / "latency.png", dpi=90)
    return tables


def _processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines() if platform.system() == "Linux" else []
    return next((line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.processor())


def _table(title: str, rows: list[dict[str, Any]]) -> str:
    columns = [name for name in FORMATS if any(name in row for row in rows)]
    lines = [["Case", "Path", *columns], ["---"] * (2 + len(columns))]
    lines += [[row["case"], row["name"], *(_cell(row, name) for name in columns)] for row in rows]
    return "\n".join([f"## {title}\n", *(f"| {' | '.join(line)} |" for line in lines)])


def _cell(row: dict[str, Any], name: str) -> str:
    return "" if name not in row else format(row[name], ",.0f" if row[name] >= 100 else FORMATS[name])


def _plot(rows: list[dict[str, Any]]) -> Figure:
    """A panel for each model. A path with no accuracy, for want of data or weights, is a line at its latency."""
    cases = list(
        dict.fromkeys((row["table"], row["case"]) for row in rows if "MB" in row or "graph alone" in row["case"])
    )
    columns = min(2, len(cases))
    figure = Figure((8 * columns, 3.2 * -(-len(cases) // columns)), layout="constrained")
    for place, case in enumerate(cases, 1):
        axes = figure.add_subplot(-(-len(cases) // columns), columns, place, xscale="log", xlabel="ms", ylabel="AUC")
        axes.set_title(": ".join(case), parse_math=False)
        for number, row in enumerate(row for row in rows if (row["table"], row["case"]) == case):
            if "AUC" in row:
                axes.plot(row["ms"], row["AUC"], "o", color=f"C{number}", label=row["name"])
            else:
                axes.axvline(row["ms"], color=f"C{number}", linestyle=":", label=row["name"])
        axes.margins(y=1)
        axes.xaxis.set_minor_formatter("")
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize="small")
    return figure
