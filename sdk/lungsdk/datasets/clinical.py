"""A table of labelled clinical rows. See docs/data.md."""

from collections.abc import Iterable
from pathlib import Path

from lungsdk.core.errors import DataError
from lungsdk.datasets.labelled_set import LabelledSet, find_table


def read_clinical_set(data: Path, features: Iterable[str]) -> LabelledSet:
    """`data` is the table, or a folder that holds it in one or more formats."""
    if not (table := find_table(data)):
        tables = sorted(path for path in data.iterdir() if path.suffix.lower() in (".csv", ".xlsx"))
        if len({path.stem for path in tables}) != 1:
            raise DataError(f"{data} does not hold exactly one table. Name the table itself.")
        table = tables[0]
    return LabelledSet.read(table, ["label", *features])
