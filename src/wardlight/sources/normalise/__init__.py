"""The one way from any source's batches to a record's tables.

What happens to a row depends on that row and on its admission alone, never on a later fact. So importing an export
cut at some time gives what the whole export's record shows as of that time. docs/record.md has the three exceptions.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby

import polars as pl

from wardlight.errors import InputError
from wardlight.record import TABLES
from wardlight.record.tables import REQUIRED
from wardlight.sources.normalise import care, cultures, people
from wardlight.sources.normalise.arrivals import Arrivals
from wardlight.sources.normalise.context import Context
from wardlight.sources.normalise.measurements import measurements
from wardlight.sources.normalise.medications import Medications
from wardlight.sources.source import Batch

_ROW_BY_ROW = {
    "stays": care.stays,
    "measurements": measurements,
    "ventilation": care.ventilation,
    "diagnoses": care.diagnoses,
    "procedures": care.procedures,
    "care_limits": care.care_limits,
    "labels": care.labels,
}


def normalise(batches: Iterable[Batch], context: Context) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each table's rows as they are stored, a batch at a time."""
    kept: Counter[str] = Counter()
    for table, rows in _with_arrivals(_normalised(batches, context)):
        kept[table] += len(rows)
        yield table, rows.select(pl.col(column).cast(dtype) for column, dtype in TABLES[table].items())
    context.refuse_strangers()
    context.refuse_emptied([table for table, rows in kept.items() if not rows])


def _with_arrivals(tables: Iterator[tuple[str, pl.DataFrame]]) -> Iterator[tuple[str, pl.DataFrame]]:
    """Admissions come last, since one without a clock time begins with its first fact."""
    yield next(tables)
    arrivals = Arrivals(next(tables)[1])
    for table, rows in tables:
        arrivals.notice(table, rows)
        yield table, rows
    yield "admissions", arrivals.admissions


def _normalised(batches: Iterable[Batch], context: Context) -> Iterator[tuple[str, pl.DataFrame]]:
    held: dict[str, list[pl.DataFrame]] = {}  # tables whose rows refer to each other, and which fit in memory
    medications = Medications()
    row_by_row = _ROW_BY_ROW | {"medications": medications.read}
    for is_about_people, run in groupby(batches, lambda batch: batch.table in REQUIRED):
        assert is_about_people != bool(held), "A source gives all patients and admissions first."
        for batch in run:
            rows = context.begin(batch)
            if batch.table in row_by_row:
                yield batch.table, row_by_row[batch.table](rows, context)
            else:
                prepare = cultures.culture_rows if batch.table == "cultures" else lambda rows, _: rows
                held.setdefault(batch.table, []).append(prepare(rows, context))
        if is_about_people:
            if missing := [table for table in REQUIRED if table not in held]:
                raise InputError(f"{context.export.path} has no {missing[0]} table, which every record needs. Add it.")
            patients = people.patients(_whole(held, "patients"), context)
            yield "patients", patients
            yield "admissions", people.admissions(_whole(held, "admissions"), patients, context)
    if "cultures" in held:
        results = _whole(held, "susceptibilities") if "susceptibilities" in held else None
        yield from cultures.microbiology(_whole(held, "cultures"), results, context)
    elif "susceptibilities" in held:
        raise InputError(f"{context.origins['susceptibilities']} needs a cultures table beside it. Add that table.")
    yield from (("medications", orders) for orders in medications.halted(context))


def _whole(held: dict[str, list[pl.DataFrame]], table: str) -> pl.DataFrame:
    return pl.concat(held[table], how="diagonal_relaxed")
