"""CSV tables as people save them: any common separator, letter case and column order, titles and blank rows."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from lungsdk.errors import DataError
from lungsdk.limits import MAX_TABLE_BYTES

SEPARATORS = ",;\t|"
HEADER_WITHIN_LINES = 20


@dataclass(frozen=True)
class Row:
    """One row's cells by column name. A value that cannot be used is named by file, row and column."""

    path: Path
    line: int
    cells: dict[str, str]
    separator: str

    def get(self, column: str) -> str:
        return self.cells.get(column, "")

    def text(self, column: str) -> str:
        if not self.get(column):
            raise self.fault(column, "is empty")
        return self.cells[column]

    def file(self, column: str) -> Path:
        """A path that starts at the table's own folder, written with either kind of slash."""
        return self.path.parent / self.text(column).replace("\\", "/")

    def choice(self, column: str, choices: Collection[str]) -> str:
        value = keyword(self.text(column))
        if value not in choices:
            raise self.fault(column, f"must be one of {', '.join(choices)}, not {value!r}")
        return value

    def number(self, column: str) -> float:
        text = unicodedata.normalize("NFKC", self.text(column))
        if self.separator == "," and re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
            raise self.fault(column, f"is ambiguous: write {text!r} with a decimal point and no thousands separator")
        try:
            value = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.fault(column, f"must be a number, not {text!r}")
        return value

    def fault(self, column: str, problem: str) -> DataError:
        return DataError(f"{self.path}, row {self.line}: {column} {problem}.")


def keyword(text: str) -> str:
    """A word from a fixed set, whatever its case, spacing, width or closing full stop."""
    return " ".join(unicodedata.normalize("NFKC", text).lower().split()).rstrip(".")


def read_table(path: Path, required: Collection[str], aliases: Mapping[str, str] | None = None) -> list[Row]:
    """The rows below the first line that names every `required` column. `aliases` gives other names for columns."""
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise DataError(f"{path} is over the limit of {MAX_TABLE_BYTES:,} bytes for a table.")
        return _rows(path, path.read_text(encoding="utf-8-sig"), required, aliases or {})
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise DataError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from error
    except csv.Error as error:
        raise DataError(f"{path} is not a CSV table: {error}.") from error


def _rows(path: Path, text: str, required: Collection[str], aliases: Mapping[str, str]) -> list[Row]:
    separator, header_line, columns = _find_header(path, text, required, aliases)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows = []
    for record in reader:
        cells = [cell.strip() for cell in record]
        if reader.line_num <= header_line or not any(cells):
            continue
        if any(cells[len(columns) :]):
            raise DataError(f"{path}, row {reader.line_num}: there are more values than columns.")
        rows.append(Row(path, reader.line_num, dict(zip(columns, cells, strict=False)), separator))
    return rows


def _find_header(
    path: Path, text: str, required: Collection[str], aliases: Mapping[str, str]
) -> tuple[str, int, list[str]]:
    for number, line in enumerate(text.split("\n", HEADER_WITHIN_LINES)[:HEADER_WITHIN_LINES], 1):
        for separator in SEPARATORS:
            names = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            columns = [re.sub(r"[\s-]+", "_", name.strip().lower()) for name in names]
            columns = [aliases.get(column, column) for column in columns]
            if set(required) <= set(columns):
                if len(set(columns) - {""}) < len(columns) - columns.count(""):
                    raise DataError(f"{path}, row {number}: two columns have the same name.")
                return separator, number, columns
    raise DataError(f"{path} needs a header row with the columns {', '.join(required)}.")
