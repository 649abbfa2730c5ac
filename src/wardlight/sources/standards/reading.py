"""One export in a standard, being read: its clock, its terms, and the rules for what the standard leaves unsaid."""

from collections.abc import Callable, Mapping
from datetime import timedelta

import polars as pl

from wardlight.clinical.measurements import measurement_name
from wardlight.clinical.vocabulary import each
from wardlight.errors import InputError
from wardlight.record.days import end_of_day
from wardlight.sources.cells import shape_of, text
from wardlight.sources.dates import all_at_midnight, at_end_of_day, bare_dates, piled_midnights
from wardlight.sources.mapping import NameKind
from wardlight.sources.names import Names
from wardlight.sources.source import Batch, Export
from wardlight.sources.standards.terms import UNLISTED, Term, has_word, name_of, per_distinct
from wardlight.sources.times import TimeReader

# Known as soon as they are taken. Anything else may have come from a laboratory.
BEDSIDE = [
    "temperature",
    "heart_rate",
    "resp_rate",
    "sbp",
    "dbp",
    "map",
    "spo2",
    "etco2",
    "cvp",
    "gcs",
    "gcs_eye",
    "gcs_verbal",
    "gcs_motor",
    "rass",
    "fio2",
    "peep",
    "oxygen_flow",
    "tidal_volume",
    "minute_volume",
    "plateau_pressure",
    "peak_pressure",
    "mean_airway_pressure",
    "weight",
    "height",
    "bmi",
    "urine_output",
]
TOLERATED_NAMELESS_SHARE = 0.1
NOT_GIVEN = r"(?i)\bnot\b|not_|\bh[eo]ld\b|refused|missed|cancel|stop|pause|remov|delayed\s*$|confirm|assess|verif"


class Reading:
    def __init__(self, export: Export) -> None:
        self.export, self.note = export, export.ledger.note
        self.names = Names(export.mapping, export.ledger)
        # Its own, since the import's would take the times that this one has read for those of another zone.
        self._times = TimeReader(export.mapping, export.ledger)
        self.is_mimic = False  # a copy of MIMIC, whose oddities are known
        self._drugs = self._nameless_drugs = 0

    def drop(self, table: str, rows: pl.DataFrame, faults: Mapping[str, pl.Expr]) -> pl.DataFrame:
        return self.export.ledger.drop(table, rows, faults)

    def timed(
        self, rows: pl.DataFrame, origin: str, *columns: str, days: bool = False, by: str | None = None
    ) -> pl.DataFrame:
        """`rows` with those columns as wall-clock times. A bare date is the end of its day.

        `days` says that every midnight stands for a date. `by` is a column of kinds of row, some of which may be timed
        and others not.
        """
        for column in columns:
            cells = text(rows[column]) if rows[column].dtype == pl.String else rows[column]
            if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Duration):
                raise InputError(f"In {origin}, {column} does not hold times. Export it again.")
            times = self._times.read(cells, origin).alias(column)
            if len(failed := cells.filter(times.is_null() & cells.is_not_null())):
                raise InputError(
                    f"In {origin}, {column} is not a valid date and time in {len(failed)} of {len(cells)} rows. The "
                    f"first is shaped like {shape_of(failed[0])!r}. Write times as 2024-03-01T14:30:00."
                )
            if days or all_at_midnight(times):
                untimed = (times == times.dt.truncate("1d")).arg_true()
            else:
                untimed = piled_midnights(times, rows[by] if by else None)
            if len(untimed := pl.concat([untimed, bare_dates(cells, times)]).unique()):
                self.note("A fact with a date and no clock time counts at the end of its day.")
                times = at_end_of_day(times, untimed)
            rows = rows.with_columns(times)
        return rows

    def named(self, kind: NameKind, keys: pl.DataFrame, describe: Callable[..., Term]) -> pl.Series:
        """The name of each row of `keys`, whose cells `describe` turns into a term."""
        return per_distinct(keys, lambda *key: name_of(kind, describe(*key), self.names, self.export.all_items))

    def measurements(self, rows: pl.DataFrame, origin: str) -> Batch:
        """Named measurements, of which a laboratory's get the declared lag where `known_at` is null."""
        rows = self.drop("measurements", rows, {UNLISTED: pl.col("name") == UNLISTED})
        lag = self.export.mapping.laboratory_lag_hours
        waits = self.from_laboratory(rows["name"]) & rows["known_at"].is_null()
        if waits.any():
            self.note(f"Laboratory results without a result time are known {lag:g} hours after collection.")
        assumed = pl.when(waits).then(pl.col("time") + timedelta(hours=lag))
        return Batch("measurements", rows.with_columns(assumed_known=assumed), origin)

    def from_laboratory(self, names: pl.Series) -> pl.Series:
        ours = each(names, lambda name: measurement_name(self.names.local("measurement", name) or ""))
        return ~ours.is_in(BEDSIDE).fill_null(False)

    def medications(self, rows: pl.DataFrame, origin: str) -> Batch:
        """Named medications. Those that have only a code are counted, since any may be an antibiotic."""
        known = per_distinct(rows.select("drug"), self._is_named, pl.Boolean)
        self._drugs += len(rows)
        self._nameless_drugs += len(rows) - int(known.sum())
        return Batch("medications", rows, origin)

    def _is_named(self, drug: str | None) -> bool:
        return drug is not None and (has_word(drug) or self.names.is_mapped("drug", drug))

    def judge_drug_names(self, remedy: str) -> None:
        """Call after the last medication. A table with many nameless drugs would read as "no antibiotics"."""
        if not self._nameless_drugs:
            return
        outcome = ""
        if self._nameless_drugs > TOLERATED_NAMELESS_SHARE * self._drugs:
            self.export.withheld.add("medications")
            outcome = ", so medications count as not recorded"
        self.note(
            f"{self._nameless_drugs:,} of {self._drugs:,} medication rows have a code and no name{outcome}. "
            f"{remedy}, or translate the codes under [names.drug] in the mapping file."
        )


def midnight_as_date(column: str) -> pl.Expr:
    """Times that have been read, of a kind for which midnight says that only the day is known."""
    times = pl.col(column)
    return pl.when(times == times.dt.truncate("1d")).then(end_of_day(times)).otherwise(times)


def within(rows: pl.DataFrame, admissions: pl.DataFrame) -> pl.DataFrame:
    """`rows` with `discharged`, and without an admission_id that is some other kind of visit's.

    The import then places such a row by its patient and time.
    """
    known = admissions.select("admission_id", discharged="end", _known=True)
    rows = rows.join(known, on="admission_id", how="left", maintain_order="left")
    return rows.with_columns(admission_id=pl.when("_known").then("admission_id")).drop("_known")
