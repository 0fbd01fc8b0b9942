"""An XLSX workbook's sheets as CSV text, so that one reader serves both kinds of table."""

import csv
import io
import zipfile
from collections.abc import Iterable
from pathlib import Path

import openpyxl

from lungsdk.core.errors import DataError


def sheets_as_csv(path: Path, max_bytes: int) -> dict[str, str]:
    """Each visible sheet by name. A line's number is its row's, and a formula gives its last value."""
    try:
        with path.open("rb") as file:
            if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > max_bytes:
                raise DataError(f"{path} unpacks to over the limit of {max_bytes:,} bytes for a table.")
            texts = {}
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                if sheet.sheet_state == "visible":
                    sheet.reset_dimensions()  # some programs write the wrong size
                    texts[sheet.title] = _as_csv(sheet.values, path, max_bytes)
            return texts
    except DataError:
        raise
    except Exception as error:  # the parser raises many kinds, and their messages can quote a cell
        raise DataError(f"{path} is not a readable workbook. Save it as XLSX or CSV, without a password.") from error


def _as_csv(rows: Iterable[tuple[object, ...]], path: Path, max_bytes: int) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in rows:
        writer.writerow("" if cell is None else str(cell).replace("\r", " ").replace("\n", " ") for cell in row)
        if text.tell() > max_bytes:
            raise DataError(f"{path} has a sheet over the limit of {max_bytes:,} bytes for a table.")
    return text.getvalue()
