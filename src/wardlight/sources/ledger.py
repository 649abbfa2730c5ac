"""The account of an import: what was dropped, what was not understood and what was assumed."""

from collections import Counter
from collections.abc import Mapping
from threading import Lock

import polars as pl

from wardlight.progress import warn
from wardlight.record import Dropped, Unmapped


class Ledger:
    def __init__(self) -> None:
        self._dropped: Counter[tuple[str, str]] = Counter()
        self._unmapped: Counter[tuple[str, str]] = Counter()
        self.notes: list[str] = []
        self._dropping = Lock()  # a source may drop rows in a thread of its own

    def drop(self, table: str, rows: pl.DataFrame, faults: Mapping[str, pl.Expr]) -> pl.DataFrame:
        """`rows` without those that have a fault, each counted under its first. A null is no fault."""
        dropped, count = None, 0
        for reason, fault in faults.items():
            faulty = rows.with_columns(_fault=fault.fill_null(False))["_fault"]
            if faulty.any():
                dropped = faulty if dropped is None else dropped | faulty
                before, count = count, int(dropped.sum())
                self.count_dropped(table, reason, count - before)
        return rows if dropped is None else rows.filter(~dropped)

    def count_dropped(self, table: str, reason: str, rows: int) -> None:
        if rows:
            with self._dropping:
                self._dropped[table, reason] += rows

    def count_unmapped(self, kind: str, names: pl.Series) -> None:
        """Count `names`, one per row, that no vocabulary knows."""
        for name, rows in names.drop_nulls().rename("name").value_counts().iter_rows():
            self.count_name(kind, str(name), rows)

    def count_name(self, kind: str, name: str, rows: int) -> None:
        self._unmapped[kind, name] += rows

    def has_unmapped(self, kind: str) -> bool:
        return any(theirs == kind for theirs, _ in self._unmapped)

    def note(self, assumption: str) -> None:
        if assumption not in self.notes:
            self.notes.append(assumption)

    def warn(self, assumption: str) -> None:
        """Note an assumption that changes results if it is wrong, and say it once at the time."""
        if assumption not in self.notes:
            warn(assumption)
        self.note(assumption)

    @property
    def dropped(self) -> list[Dropped]:
        with self._dropping:
            counts = sorted(self._dropped.items())
        return [Dropped(table=table, reason=reason, rows=n) for (table, reason), n in counts]

    @property
    def unmapped(self) -> list[Unmapped]:
        """The most frequent first."""
        ranked = sorted(self._unmapped.items(), key=lambda item: (-item[1], item[0]))
        return [Unmapped(kind=kind, name=name, rows=n) for (kind, name), n in ranked]
