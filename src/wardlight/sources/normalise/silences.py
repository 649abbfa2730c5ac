"""Facts that end long before the export does, as when one of a night's queries failed or was cut short."""

from collections import defaultdict
from datetime import datetime

import polars as pl

from wardlight.sources.normalise.export_time import SILENCE, LastHours

DAILY = ("admissions", "stays", "measurements", "medications", "cultures", "susceptibilities")


class Silences:
    def __init__(self) -> None:
        self._hours: dict[str, LastHours] = defaultdict(LastHours)

    def add(self, facts: str, times: pl.Series) -> None:
        """`facts` is a table's name, with further words if they are only some of its rows."""
        self._hours[facts].add(times)

    def since(self, export_time: datetime) -> dict[str, datetime]:
        """The last hour of the facts whose silence has lasted over a day, and twice their longest recent pause."""
        paces = {facts: hours.pace(export_time) for facts, hours in self._hours.items()}
        silent = {
            facts: pace.last
            for facts, pace in paces.items()
            if pace and export_time - pace.last > max(SILENCE, 2 * pace.longest_pause)
        }
        return {facts: last for facts, last in silent.items() if " " not in facts or facts.split()[0] not in silent}
