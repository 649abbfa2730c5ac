"""From cells of any type and spelling to the record's types."""

import re
from collections import Counter
from datetime import datetime

import polars as pl

from wardlight.errors import InputError
from wardlight.record.tables import NUMBER, REQUIRED, TEXT, source_columns
from wardlight.sources.dates import (
    ENOUGH_TO_TELL,
    all_at_midnight,
    always_at_midnight,
    at_end_of_day,
    bare_dates,
    may_be_shortened,
    piled_midnights,
)
from wardlight.sources.ledger import Ledger
from wardlight.sources.lookup import each_run
from wardlight.sources.mapping import Mapping
from wardlight.sources.numbers import NumberReader
from wardlight.sources.times import EARLIEST, NEVER, TimeReader

# What databases, R, pandas and spreadsheets write in an empty cell. "NA" is also sodium, so names have their own list.
BLANK_NAMES = ["", "NULL", "null", "Null", "\\N", "NaN", "nan", "NAN", "<NA>", "#N/A", "N/A", "n/a", "-", "--"]
BLANKS = [*BLANK_NAMES, "NA", "na", "NaT", "None", "none", "NONE", ".", "?", "0000-00-00", "0000-00-00 00:00:00"]
BLANKS.append("infinity")  # PostgreSQL's "no end"
# A few unreadable times are typing errors. More mean a spelling that would be misread, or the wrong column.
TOLERATED_SHARE = 0.01
# Times that come later, if at all. Some systems fill them until then with a day zero: 1900-01-01 or 1970-01-01.
_LATER = ("known_at", "end", "death_time")
_DAY_ZERO = datetime(1970, 1, 1)
# A database gives these as dates stored at midnight. Bed moves and admissions can truly be booked at 00:00.
_OFTEN_UNTIMED = ("measurements", "medications", "cultures", "procedures", "care_limits")
_FEWEST_DEATHS = 5  # at midnight, to be dates
_KINDS = {"measurements": "name", "medications": "kind"}  # of which some may be timed and others not
_ANSWERS = dict.fromkeys(("true", "t", "yes", "y"), "1") | dict.fromkeys(("false", "f", "no", "n"), "0")


def text(cells: pl.Series, blanks: list[str] = BLANKS) -> pl.Series:
    """Stripped text, null where blank."""
    if cells.dtype.is_float():
        cells = cells.fill_nan(None).cast(TEXT).str.strip_suffix(".0")
    cells = cells.cast(TEXT)
    distinct = cells.unique().drop_nulls()
    if not distinct.is_in(blanks).any() and distinct.str.strip_chars().equals(distinct):
        return cells
    stripped = pl.lit(cells.str.strip_chars())
    return pl.select(pl.when(~stripped.is_in(blanks)).then(stripped).alias(cells.name)).to_series()


def shape_of(value: object) -> str:
    """A value's layout, which a message may show where it may not show a patient's data."""
    return re.sub(r"\d", "9", re.sub(r"[^\W\d]", "x", str(value)[:40]))


class CellReader:
    def __init__(self, mapping: Mapping, ledger: Ledger) -> None:
        self.times = TimeReader(mapping, ledger)
        self.numbers = NumberReader(mapping.decimal)
        self.finds_dates = True  # not where the reader knows which times are only dates
        self._ledger = ledger
        self._rows_before: Counter[tuple[str, str]] = Counter()

    def typed(self, table: str, rows: pl.DataFrame, origin: str) -> pl.DataFrame:
        """`rows` with each of the table's columns in its type, less those whose times cannot be read."""
        schema = source_columns(table) | {"patient_id": TEXT}
        columns = []
        unreadable = pl.repeat(False, len(rows), eager=True)
        for cells in (rows[name] for name in rows.columns if name in schema):
            if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Duration, pl.Object):
                raise InputError(
                    f"In {origin}, {cells.name} holds {cells.dtype.base_type()} values. Export it as text."
                )
            if cells.name.endswith("_id"):
                columns.append(each_run(cells, _ids))
            elif schema[cells.name] == TEXT:
                # Names are tidied where they are translated, once each.
                columns.append(cells if cells.dtype == TEXT else text(cells, BLANK_NAMES))
            elif table == "labels" and cells.name == "value" and cells.dtype == TEXT:
                columns.append(self.numbers.read(text(cells).str.to_lowercase().replace(_ANSWERS), origin))
            elif schema[cells.name] == NUMBER:
                columns.append(self.numbers.read(cells.cast(TEXT) if cells.dtype.is_temporal() else cells, origin))
            else:
                times, failed = self._times(table, cells, origin)
                kinds = rows.get_column(_KINDS.get(table, ""), default=None)
                if len(untimed := self._untimed(table, cells, times, kinds, origin)):
                    times = at_end_of_day(times, untimed)
                columns.append(times.cast(schema[cells.name]))
                unreadable |= failed
        self._rows_before[table, origin] += len(rows)
        return self._ledger.drop(table, rows.with_columns(columns), {"unreadable time": pl.lit(unreadable)})

    def _times(self, table: str, cells: pl.Series, origin: str) -> tuple[pl.Series, pl.Series]:
        times = self.times.read(cells, origin)
        failed = times.is_null() & cells.is_not_null()
        if failed.any():
            cells = text(cells)
            failed &= cells.is_not_null()
        if failed.sum() > (0 if table in REQUIRED else TOLERATED_SHARE * len(cells)):
            row = self._rows_before[table, origin] + failed.arg_true()[0] + 1
            raise InputError(
                f"In {origin}, {cells.name} is not a valid date and time in {failed.sum()} of {len(cells)} rows. The "
                f"first is data row {row}, shaped like {shape_of(cells.filter(failed)[0])!r}. "
                "Write times as 2024-03-01 14:30."
            )
        if cells.name in _LATER and (unset := times <= _DAY_ZERO).any():
            times = times.set(unset, None)
        if (beyond := ~times.is_between(EARLIEST, NEVER)).any():
            times = times.set(beyond, None)
        return times.alias(cells.name), failed

    def _untimed(
        self, table: str, cells: pl.Series, times: pl.Series, kinds: pl.Series | None, origin: str
    ) -> pl.Series:
        """The positions of the times that are only a day."""
        if not self.finds_dates or table == "labels" or cells.name == "birth_date":
            return pl.Series(dtype=pl.UInt32)
        if (table in _OFTEN_UNTIMED or cells.name == "known_at") and all_at_midnight(times):
            untimed = times.is_not_null().arg_true()
        else:
            untimed = bare = bare_dates(cells, times)
            if len(bare) and cells.name not in ("known_at", "death_time") and may_be_shortened(bare, times):
                untimed = piled_midnights(times, kinds, fewest=1)
            if len(untimed) < len(bare):
                self._ledger.note(f"Bare dates among the times of {cells.name} in {origin} were taken as midnight.")
            if cells.name in ("known_at", "death_time"):  # as when one of two systems gives only dates
                fewest = ENOUGH_TO_TELL if cells.name == "known_at" else _FEWEST_DEATHS
                untimed = pl.concat([untimed, piled_midnights(times, kinds, fewest)])
            elif kinds is not None:
                untimed = pl.concat([untimed, always_at_midnight(times, kinds)])
        if len(untimed):
            self._ledger.note(f"Where {cells.name} in {origin} has no clock time, it counts at the end of that day.")
        return untimed


def _ids(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_integer():
        return cells.cast(TEXT)
    ids = text(cells)
    # pandas writes whole numbers as 123.0 in a column with gaps, and a database's decimals have more zeros.
    ending = r"^(\d+)\.0+$" if cells.dtype.is_decimal() else r"^(\d+)\.0$"
    return ids.str.replace(ending, "$1") if cells.dtype.is_decimal() or ids.str.ends_with(".0").any() else ids
