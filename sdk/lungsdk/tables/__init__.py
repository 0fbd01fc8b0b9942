"""CSV and XLSX tables as people save them: any separator, letter case and column order, titles and blank rows."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from lungsdk.core.errors import DataError
from lungsdk.core.limits import MAX_TABLE_BYTES

SEPARATORS = ",;\t|"
HEADER_WITHIN_LINES = 20
# Names that do for a column which is absent.
STAND_INS = {"patient": "patient_id", "patientid": "patient_id", "level": "label"}
WORKBOOKS = (".xlsx", ".xlsm", ".xls")


@dataclass(frozen=True)
class Row:
    """One row's cells by column name. A value that cannot be used is named by file, row and column."""

    path: Path
    line: int  # 0 where the row stands for a file, and no table lists it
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
        return DataError(f"{self.path}{f', row {self.line}' if self.line else ''}: {column} {problem}.")

    def __str__(self) -> str:
        return f"{self.path}#row={self.line}" if self.line else str(self.path)


def keyword(text: str) -> str:
    """A word from a fixed set, whatever its case, spacing, width or closing full stop."""
    return " ".join(unicodedata.normalize("NFKC", text).lower().split()).rstrip(".")


def column_name(text: str) -> str:
    return re.sub(r"[\s-]+", "_", keyword(text))


def read_table(
    path: Path,
    required: Collection[str],
    aliases: Mapping[str, str] | None = None,
    max_bytes: int = MAX_TABLE_BYTES,
    max_rows: int | None = None,
) -> list[Row]:
    """The rows below the first line that names every `required` column. `aliases` gives other names for columns."""
    aliases = aliases or {}
    try:
        _check_size(path, path.stat().st_size, max_bytes)
        is_workbook = path.suffix.lower() in WORKBOOKS
        text = _sheet_text(path, required, aliases, max_bytes) if is_workbook else _file_text(path, max_bytes)
        rows = _rows(path, text, required, aliases)
        kept = list(islice(rows, max_rows))
        if next(rows, None):
            raise DataError(f"{path} has more than the limit of {max_rows:,} rows.")
        return kept
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise DataError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from error
    except csv.Error as error:
        raise DataError(f"{path} is not a CSV table: {error}.") from error


def _check_size(path: Path, size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise DataError(f"{path} is over the limit of {max_bytes:,} bytes for a table.")


def _file_text(path: Path, max_bytes: int) -> str:
    with path.open(encoding="utf-8-sig") as file:
        text = file.read(max_bytes + 1)
    _check_size(path, len(text), max_bytes)  # a pipe tells no size beforehand
    return text


def _sheet_text(path: Path, required: Collection[str], aliases: Mapping[str, str], max_bytes: int) -> str:
    from lungsdk.tables.workbook import sheets_as_csv

    sheets = sheets_as_csv(path, max_bytes)
    fitting = {name: text for name, text in sheets.items() if set(required) <= set(_header(text, required, aliases)[2])}
    if len(fitting) > 1:
        raise DataError(f"{path} has such a table on several sheets: {', '.join(fitting)}. Keep one.")
    return next(iter((fitting or sheets).values()), "")


def _rows(path: Path, text: str, required: Collection[str], aliases: Mapping[str, str]) -> Iterator[Row]:
    separator, header_line, columns = _header(text, required, aliases)
    if missing := [column for column in required if column not in columns]:
        raise DataError(
            f"{path} has no header row with the {'columns' if missing[1:] else 'column'} {', '.join(missing)}."
        )
    if len(set(columns) - {""}) < len(columns) - columns.count(""):
        raise DataError(f"{path}, row {header_line}: two columns have the same name.")
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    for record in reader:
        cells = [cell.strip() for cell in record]
        if reader.line_num <= header_line or not any(cells):
            continue
        if any(cells[len(columns) :]):
            raise DataError(f"{path}, row {reader.line_num}: there are more values than columns.")
        yield Row(path, reader.line_num, dict(zip(columns, cells, strict=False)), separator)


def _header(text: str, required: Collection[str], aliases: Mapping[str, str]) -> tuple[str, int, list[str]]:
    """The separator, line and columns of the first line that names the most `required` columns."""
    headers = []
    for number, line in enumerate(text.split("\n", HEADER_WITHIN_LINES)[:HEADER_WITHIN_LINES], 1):
        for separator in SEPARATORS:
            columns = list(map(column_name, next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])))
            headers.append((separator, number, [_renamed(name, columns, aliases) for name in columns]))
    return max(headers, key=lambda header: len(set(required) & set(header[2])))


def _renamed(name: str, columns: list[str], aliases: Mapping[str, str]) -> str:
    return STAND_INS[name] if name in STAND_INS and STAND_INS[name] not in columns else aliases.get(name, name)
