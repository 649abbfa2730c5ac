"""Excel workbooks."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

import fastexcel
import polars as pl

from wardlight.errors import InputError
from wardlight.sources.dates import ENOUGH_TO_TELL
from wardlight.sources.delimited import greatest_size
from wardlight.sources.plain.sheet import HEADER_SEARCH_ROWS, Sheet, column_names, data_rows, header_likeness

# A worksheet is read whole, as a rectangle from its first cell to its last.
LARGEST_UNZIPPED_BYTES = 600 << 20
MOST_CELLS = 16_000_000
_ERROR = re.compile(rb'(<(?:\w+:)?c [^<>]*?\bt=)"e"')
_UNCALCULATED = re.compile(rb'<c (?![^<>]*t="str")[^<>]*><f\b[^<>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>')
_MIDNIGHT = " 00:00:00"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError, fastexcel.FastExcelError)


def worksheets(path: Path, origin: str, names: tuple[str, ...]) -> list[Sheet]:
    with _damage_explained(path):
        _refuse_oversized(path)
        book = fastexcel.read_excel(_with_errors_as_text(path))

    def sheet(title: str) -> Sheet:
        rows = cache(partial(_read, book, title, path))
        return Sheet(f"{origin}:{title}", (title, origin, *names), lambda: iter([rows()]), rows)

    return [sheet(title) for title in book.sheet_names]


@contextmanager
def _damage_explained(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _DAMAGE:
        raise InputError(
            f"{path} is damaged, protected by a password or not an Excel workbook. Save it again as .xlsx or CSV."
        ) from None


def _read(book: fastexcel.ExcelReader, title: str, path: Path) -> pl.DataFrame:
    with _damage_explained(path):
        rows = book.load_sheet(title, header_row=None, dtypes="string").to_polars()
    if rows.is_empty():
        return pl.DataFrame()
    top = rows.head(HEADER_SEARCH_ROWS).rows()
    header = max(top, key=header_likeness)
    rows.columns = column_names(header, f"{path}:{title}")
    rows = data_rows(rows.slice(top.index(header) + 1))
    return rows.with_columns(cells.str.strip_suffix(_MIDNIGHT) for cells in rows if _holds_dates(cells))


def _with_errors_as_text(path: Path) -> Path | bytes:
    """The workbook with cells such as #REF! marked as text, as in a CSV file. They would otherwise be read as empty."""
    with zipfile.ZipFile(path) as archive:
        names, has_errors = dict.fromkeys(archive.namelist()), False
        for xml in map(archive.read, names):
            if b"<f" in xml and _UNCALCULATED.search(xml):
                raise InputError(f"{path} has formulas without their results. Open it in a spreadsheet and save it.")
            has_errors |= b't="e"' in xml
        if not has_errors:
            return path
        with zipfile.ZipFile(copy := io.BytesIO(), "w") as mended:
            for name in names:
                mended.writestr(name, _ERROR.sub(rb'\1"str"', archive.read(name)))
    return copy.getvalue()


def _holds_dates(cells: pl.Series) -> bool:
    """A workbook stores a date as its midnight."""
    return cells.count() >= ENOUGH_TO_TELL and bool(cells.str.ends_with(_MIDNIGHT).all())


def _refuse_oversized(path: Path) -> None:
    too_large = InputError(f"{path} is too large to open as a workbook. Delete its unused cells, or save it as CSV.")
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > min(LARGEST_UNZIPPED_BYTES, greatest_size(path)):
            raise too_large
        # Reading each member through also proves that it is no larger than it declares.
        for member in archive.infolist():
            width = height = 1
            with archive.open(member) as file:
                while xml := file.read(4 << 20):
                    cells = pl.Series([xml.decode("latin-1")]).str.extract_all(_CELL).explode(empty_as_null=False)
                    letters = cells.str.extract("([A-Z]+)").unique()
                    width = max(width, *map(_column_number, letters), 1)
                    height = max(height, *cells.str.extract(r"(\d+)").cast(pl.Int64).top_k(1), 1)
            if width * height > MOST_CELLS:
                raise too_large


_CELL = r"""\br=["'][A-Z]{1,7}\d{1,10}"""


def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
