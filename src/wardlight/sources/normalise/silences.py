"""Tables that end long before the export does, as when one of a night's queries failed or was cut short."""

from collections import defaultdict
from datetime import datetime

import polars as pl

from wardlight.sources.normalise.export_time import SILENCE, LastHours

_DAILY = ("measurements", "medications", "cultures")


class Silences:
    def __init__(self) -> None:
        self._hours: dict[str, LastHours] = defaultdict(LastHours)

    def add(self, table: str, times: pl.Series) -> None:
        if table in _DAILY:
            self._hours[table].add(times)

    def since(self, export_time: datetime) -> dict[str, datetime]:
        """The last hour of each table whose silence has lasted over a day, and twice its longest recent pause."""
        paces = {table: hours.pace(export_time) for table, hours in self._hours.items()}
        return {
            table: pace.last
            for table, pace in paces.items()
            if pace and export_time - pace.last > max(SILENCE, 2 * pace.longest_pause)
        }
