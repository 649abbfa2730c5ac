"""What the rules for every table share: the admissions, the names and the account of the import."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime, timedelta

import polars as pl

from wardlight.errors import InputError
from wardlight.record import TABLES
from wardlight.record.days import earliest
from wardlight.record.tables import TEXT, TIME
from wardlight.sources.lookup import Lookup
from wardlight.sources.names import Names
from wardlight.sources.normalise.export_time import LatestTimes
from wardlight.sources.normalise.silences import DAILY, Silences
from wardlight.sources.source import Batch, Export

# Samples taken in the emergency department precede the admission, and often lack its id.
BEFORE_ADMISSION = timedelta(hours=24)
# A fact further than this from its admission has a wrong date or a wrong id.
FURTHEST = timedelta(days=90)
LONGEST_OPEN_ADMISSION = timedelta(days=3 * 365)
FEWEST_STRANGERS = 10
_LAST_DISCHARGES = 5000  # more than any hospital's beds
REVERSED = {"ends before it starts": pl.col("end") < earliest(pl.col("start"))}


class Context:
    def __init__(self, export: Export) -> None:
        self.export, self.ledger = export, export.ledger
        self.names = Names(export.mapping, export.ledger)
        self.patient_ids = pl.Series(dtype=TEXT)
        self.origins: dict[str, str] = {}  # table: the file last read
        self.latest, self._silences = LatestTimes(), Silences()
        # Over rows with `discharged`, before the export time is known: a discharge may be a plan, or today's date.
        self.may_be_inpatient = pl.lit(True)
        self.table = ""
        self.given: list[str] = []  # the columns that the current batch came with
        self._strangers: Counter[str] = Counter()
        self._acquainted: set[str] = set()

    def meet(self, admissions: pl.DataFrame) -> None:
        """Learn the admissions to which every later row must belong."""
        self.latest.meet(admissions)
        admissions = admissions.select("admission_id", owner="patient_id", admitted="start", discharged="end")
        lately = admissions["discharged"].top_k(_LAST_DISCHARGES).min()
        self.may_be_inpatient = (pl.col("discharged") >= pl.lit(lately, TIME)).fill_null(True)
        self._by_time = admissions.with_columns(earliest(pl.col("admitted"))).sort("admitted", "admission_id")
        latest = pl.coalesce(pl.col("discharged") + FURTHEST, pl.col("admitted") + LONGEST_OPEN_ADMISSION)
        self._by_id = Lookup(
            admissions.with_columns(earliest=pl.col("admitted") - FURTHEST, latest=latest), "admission_id"
        )

    def begin(self, batch: Batch) -> pl.DataFrame:
        """The batch's rows in the record's types, with null for each absent column."""
        self.table, self.given, self.origins[batch.table] = batch.table, batch.rows.columns, batch.origin
        rows = self.export.cells.typed(batch.table, batch.rows, batch.origin)
        return rows.with_columns(
            pl.Series(name, dtype=dtype).clear(len(rows))
            for name, dtype in TABLES[batch.table].items()
            if name not in rows.columns
        )

    def drop(self, rows: pl.DataFrame, faults: Mapping[str, pl.Expr]) -> pl.DataFrame:
        return self.ledger.drop(self.table, rows, faults)

    def require(self, rows: pl.DataFrame, *columns: str) -> pl.DataFrame:
        return self.drop(rows, {f"no {column}": pl.col(column).is_null() for column in columns})

    def stated(self, rows: pl.DataFrame, *columns: str, plannable: bool = False) -> None:
        """Count these times towards the default export time. `plannable` ones may be entered in advance."""
        for column in columns:
            self.latest.add(rows[column], plannable)
            self.expect_more(rows, pl.col(column))

    def expect_more(self, rows: pl.DataFrame, times: pl.Expr, which: str = "") -> None:
        """Expect this table's times, or those of the rows `which`, to go on until the export."""
        if self.table in DAILY and self.latest.has_inpatients(datetime.max):
            self._silences.add(f"{self.table} {which}".strip(), rows.select(times).to_series())

    def export_time(self) -> datetime:
        """As declared, or else by the times stated so far."""
        return self.export.mapping.export_time or self.export.export_time or self.latest.export_time(self.ledger)

    def silent_since(self, export_time: datetime) -> dict[str, datetime]:
        """The tables that have fallen silent though patients are in hospital, and since when."""
        return self._silences.since(export_time) if self.latest.has_inpatients(export_time) else {}

    def admitted(self, rows: pl.DataFrame, time: str | None, *columns: str, outpatients: bool = False) -> pl.DataFrame:
        """The rows that belong to an admission, with those of its `columns`: owner, admitted or discharged.

        `outpatients` keeps a known patient's other rows.
        """
        outside = pl.lit(False)
        if time:
            rows = self.require(rows, time)
            if "patient_id" in self.given and rows["admission_id"].has_nulls():
                rows = self._link(rows, time)
                outside = pl.col("admission_id").is_null() & pl.col("patient_id").is_in(self.patient_ids.implode())
        rows = rows.with_columns(self._by_id.of(rows["admission_id"], "earliest", "latest", *columns))
        stranger = pl.col("earliest").is_null() & ~outside.fill_null(False)
        strangers = rows.select(stranger.sum()).item()
        self._strangers[self.origins[self.table]] += strangers
        if strangers < len(rows):
            self._acquainted.add(self.origins[self.table])
        faults = {"no such admission": stranger}
        if not outpatients:
            faults["outside any admission"] = pl.col("earliest").is_null()
        if time:
            faults["dated months from its admission"] = ~pl.col(time).is_between("earliest", "latest")
        if self.table in ("measurements", "medications"):  # a file in order of admission loses the newest when cut
            self.expect_more(rows, pl.col("earliest") + FURTHEST, "of anyone admitted")
        return self.drop(rows, faults)

    def _link(self, rows: pl.DataFrame, time: str) -> pl.DataFrame:
        """Give rows without an admission the one under way at their time, or else the one about to begin."""
        rows = rows.with_row_index("_row")
        loose = rows.filter(pl.col("admission_id").is_null()).select("_row", owner="patient_id", at=time).sort("at")
        for strategy, tolerance in (("backward", None), ("forward", BEFORE_ADMISSION)):
            found = loose.join_asof(
                self._by_time,
                left_on="at",
                right_on="admitted",
                by="owner",
                strategy=strategy,  # type: ignore[arg-type]
                tolerance=tolerance,
                check_sortedness=False,
            )
            still_there = (earliest(pl.col("at")) <= pl.col("discharged")).fill_null(True)
            found = found.filter(still_there).select("_row", link="admission_id")
            rows = rows.join(found, on="_row", how="left", maintain_order="left")
            rows = rows.with_columns(admission_id=pl.coalesce("admission_id", "link")).drop("link")
        return rows.drop("_row")

    def refuse_strangers(self) -> None:
        """A file with no known admission at all would read as "none happened"."""
        for origin, rows in self._strangers.items():
            if rows >= FEWEST_STRANGERS and origin not in self._acquainted:
                raise InputError(
                    f"No admission_id in {origin} is among those in {self.origins['admissions']}. Check that both "
                    "use the same id, and that a spreadsheet has not dropped its leading zeros."
                )

    def refuse_emptied(self, tables: list[str]) -> None:
        """So would a table whose rows were all dropped for a column that is blank."""
        for loss in self.ledger.dropped:
            column = loss.reason.removeprefix("no ")
            is_blank = loss.table in tables and column in TABLES[loss.table] and loss.rows >= FEWEST_STRANGERS
            if is_blank and loss.table not in self.export.withheld:
                raise InputError(
                    f"{self.origins[loss.table]} has no usable row: {column} is empty in {loss.rows:,} of them. "
                    "Fill that column, or name another in the mapping file."
                )
