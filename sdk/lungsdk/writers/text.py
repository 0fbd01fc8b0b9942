"""Results as lines of text, JSON or CSV."""

import csv
import io
import json
from collections.abc import Callable
from dataclasses import asdict, replace

from lungsdk.core.result import Result

CSV_COLUMNS = (
    "input",
    "status",
    "flagged",
    "score",
    "threshold",
    "reason_code",
    "reason",
    "findings",
    "model",
    "classes",
)


def as_text(result: Result) -> str:
    name = printable(result.input or "image")
    if result.reason:
        lines = [f"{name}: {result.status.replace('_', ' ').upper()} ({result.reason.code}). {result.reason.message}"]
    else:
        lines = [f"{name}: {'FLAGGED' if result.flagged else 'not flagged'}, score {result.score:.3f}"]
    if result.corrections:
        lines[0] += f" (corrected: {', '.join(result.corrections)})"
    if result.parts:
        lines += [
            f"  {line}"
            for name, part in result.parts.items()
            for line in as_text(replace(part, input=name, files=[])).splitlines()
        ]
    else:
        lines += [f"  {value:.3f} {printable(label)}" for label, value in (result.classes or {}).items()]
        lines += [f"  {finding}" for finding in result.findings]
    return "\n".join(lines + [f"  wrote {printable(file)}" for file in result.files])


def as_json(result: Result) -> str:
    return json.dumps(result.to_dict())


def csv_header(*more: str) -> str:
    """A new column goes last, after any `more`, so that none moves for a program that counts them."""
    return ",".join([*CSV_COLUMNS, *more, "corrections", "marks"])


def as_csv(result: Result, *more: str) -> str:
    classes = {name: part.classes for name, part in result.parts.items()} if result.parts else result.classes
    cells = [
        _inert(printable(result.input or "")),
        result.status,
        {True: "yes", False: "no", None: ""}[result.flagged],
        result.score,
        result.threshold,
        result.reason and result.reason.code,
        result.reason and _inert(result.reason.message),
        json.dumps([asdict(finding) for finding in result.findings]),
        _inert(f"{result.model['name']} {result.model['version']}"),
        json.dumps(classes or {}),
    ]
    marks = "; ".join(filter(None, (finding.description for finding in result.findings)))
    line = io.StringIO()
    csv.writer(line, lineterminator="", quoting=csv.QUOTE_NONNUMERIC).writerow(
        [*cells, *map(_inert, map(printable, more)), " ".join(result.corrections), marks]
    )
    return line.getvalue()


FORMATS: dict[str, Callable[[Result], str]] = {"text": as_text, "jsonl": as_json, "csv": as_csv}


def printable(text: str) -> str:
    """Escape what a terminal would act on, so that a file's name cannot forge a line."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def _inert(cell: str) -> str:
    """Keep a spreadsheet from running a name as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
