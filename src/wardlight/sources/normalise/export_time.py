"""When an export that does not say so was made: at its latest fact, unless that is a plan or a stray."""

from datetime import datetime, time, timedelta
from typing import NamedTuple

import polars as pl

from wardlight.record import TIME
from wardlight.record.days import is_untimed
from wardlight.sources.ledger import Ledger

SILENCE = timedelta(days=1)
MOST_STRAYS = 100
STEADY_FACTS = 200
STEADY_HOURS = 48
FEWEST_INPATIENTS = 5
_KEPT = MOST_STRAYS + STEADY_FACTS


class _Last:
    """The last of many times. Bare dates are kept apart, so that today's cannot crowd out today's clock times."""

    def __init__(self) -> None:
        self.clock_times, self._dated = pl.Series(dtype=TIME), pl.Series(dtype=TIME)

    def add(self, times: pl.Series) -> None:
        later = _after(times, self.clock_times)
        dated = _is_date(later)
        self.clock_times, self._dated = (
            _last(self.clock_times, later.filter(~dated)),
            _last(self._dated, later.filter(dated)),
        )

    @property
    def times(self) -> pl.Series:
        return pl.concat([self.clock_times, self._dated])


class Pace(NamedTuple):
    last: datetime
    longest_pause: timedelta


class LastHours:
    """The last hours in which any of many times fell."""

    def __init__(self) -> None:
        self.hours = pl.Series(dtype=TIME)

    def add(self, times: pl.Series) -> None:
        hours = _after(times, self.hours).dt.truncate("1h").unique()
        self.hours = _last(self.hours, hours.filter(~hours.is_in(self.hours.implode())))

    def pace(self, until: datetime) -> Pace | None:
        """None where the hours up to then are too few to tell."""
        hours = self.hours.filter(self.hours <= until).sort()
        return Pace(hours[-1], max(hours.diff().drop_nulls())) if len(hours) >= STEADY_HOURS else None


class LatestTimes:
    """The last of the times that a source states."""

    def __init__(self) -> None:
        self._charted, self._plannable = _Last(), _Last()
        self._charting = LastHours()
        self._still_in = pl.Series(dtype=TIME)  # the start of each open admission

    def meet(self, admissions: pl.DataFrame) -> None:
        self._still_in = admissions.filter(pl.col("end").is_null())["start"]

    def add(self, times: pl.Series, plannable: bool) -> None:
        if plannable:
            self._plannable.add(times)
            return
        times = _after(times, self._charting.hours)
        self._charted.add(times)
        self._charting.add(times.filter(~_is_date(times)))

    def export_time(self, ledger: Ledger) -> datetime:
        """Today's bare dates do not show that today is over, which matters while anyone is in hospital."""
        plannable = self._plannable.times
        is_plan = plannable > self._charting_overdue()
        if (is_plan & ~_is_date(plannable)).any():
            ledger.note(
                "Orders, moves or admissions that are dated well after the last charted fact were taken for plans, and "
                "lie after the export time. If they are not, set --export-time."
            )
        times = pl.concat([self._charted.times, plannable.filter(~is_plan)])
        strays, last = self._strays(times)
        if strays:
            ledger.note(
                f"Times stated after the record falls silent with patients in hospital: {strays}. They were taken "
                "for plans or typing errors, and lie after the export time. If they are not, set --export-time."
            )
        that_day = times.filter(~_is_date(times) & times.is_between(datetime.combine(last, time()), last, "right"))
        return max(that_day) if len(that_day) and len(self._still_in) else last

    def _charting_overdue(self) -> datetime:
        """By when something more would have been charted, had the export been made later."""
        if self._charting.hours.is_empty():
            return datetime.max
        _, last = self._strays(self._charted.clock_times)
        pace = self._charting.pace(last)
        return last + pace.longest_pause if pace and self.has_inpatients(last) else datetime.max

    def _strays(self, stated: pl.Series) -> tuple[int, datetime]:
        """How many times follow a silence, and the last before it. A hospital with patients does not fall silent."""
        times: list[datetime] = stated.sort(descending=True).head(_KEPT).to_list()
        for strays in range(len(times) - STEADY_FACTS, 0, -1):
            last = times[strays]
            steady = last - times[strays + STEADY_FACTS - 1]
            if times[strays - 1] - last > max(SILENCE, steady) and self.has_inpatients(last):
                return strays, last
        return 0, times[0]

    def has_inpatients(self, at: datetime) -> bool:
        return (self._still_in <= at).sum() >= FEWEST_INPATIENTS


def _is_date(times: pl.Series) -> pl.Series:
    return pl.select(is_untimed(pl.lit(times))).to_series()


def _after(times: pl.Series, kept: pl.Series) -> pl.Series:
    return times.filter(times > kept[-1]) if len(kept) == _KEPT else times.drop_nulls()


def _last(some: pl.Series, more: pl.Series) -> pl.Series:
    return pl.concat([some, more.top_k(_KEPT)]).sort(descending=True).head(_KEPT)
