"""`clinical`: one row of a table."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from lungsdk.core.errors import DataError, Refusal
from lungsdk.datasets.clinical import read_clinical_set
from lungsdk.datasets.labelled_set import LabelledCase, LabelledSet
from lungsdk.readers.plane import Picture
from lungsdk.tables import Row, column_name, keyword, read_table
from lungsdk.tasks.base import CaseKind
from lungsdk.tasks.prepared.steps import Step, View


@dataclass(frozen=True)
class ClinicalRow(Step):
    case: ClassVar[CaseKind] = CaseKind.ROW
    ranges: dict[str, list[float]]  # each feature's least and greatest value, in the graph's order

    def cases_in(self, source: Any) -> list[Any]:
        """A table stands for each of its rows."""
        if not isinstance(source, str | os.PathLike):
            return [source]
        if rows := read_table(Path(source), list(self.ranges)):
            return rows
        raise DataError(f"{source} lists no cases.")

    def read(self, source: Any) -> Picture:
        """From a table of one row, a mapping of column to value, or the values in order."""
        try:
            row = self._row(source)
            return Picture(np.array([self._value(row, column) for column in self.ranges], np.float32))
        except DataError as error:
            raise Refusal("invalid_row", str(error).rstrip(".")) from error

    def views(self, picture: Picture, mask: np.ndarray | None) -> list[View]:
        return [View({"input": picture.pixels})]

    def labelled_set(self, data: Path) -> LabelledSet:
        return read_clinical_set(data, self.ranges)

    def labelled(self, rows: list[Row]) -> list[LabelledCase | None]:
        return [LabelledCase(row, keyword(row.text("label"))) for row in rows]

    def _row(self, source: Any) -> Row:
        if isinstance(source, Row):
            return source
        if isinstance(source, str | os.PathLike):
            if len(rows := self.cases_in(source)) > 1:
                raise DataError(f"{source} has {len(rows)} rows, and a case is one. Use predict_many([table]).")
            return rows[0]
        if not isinstance(source, Mapping):
            if np.shape(source) != (len(self.ranges),):
                raise DataError(f"This model takes {len(self.ranges)} values: {', '.join(self.ranges)}.")
            source = dict(zip(self.ranges, source, strict=True))
        return Row(Path("The case"), 0, {column_name(str(name)): str(value) for name, value in source.items()}, ",")

    def _value(self, row: Row, column: str) -> float:
        low, high = self.ranges[column]
        if not low <= (value := row.number(column)) <= high:
            raise row.fault(column, f"must lie between {low:g} and {high:g}, not {value:g}")
        return value
