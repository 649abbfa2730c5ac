"""What the sepsis models read beside the shared features."""

import math

import polars as pl

from wardlight.features.context import days_since
from wardlight.features.facts import per_row
from wardlight.features.measured import COUNT
from wardlight.features.scores import bedside_scores
from wardlight.features.windows import Window, summarise
from wardlight.record import Record

VITALS = ("heart_rate", "spo2", "map", "resp_rate", "temperature", "sbp", "dbp")
_SO_FAR = Window(math.inf, ("last", "count"))
_RECENT = Window(6, ("min", "max", "std", "mean"))
_NOW, _EARLIER = Window(3, ("mean",)), Window(6, ("mean",), ago=6)


def features(record: Record, rows: pl.DataFrame) -> pl.DataFrame:
    scores = bedside_scores(record, rows, ["sirs", "sofa", "news2"]).select(SIRS="sirs", SOFA="sofa", NEWS2="news2")
    known = summarise(record, rows, VITALS, [_SO_FAR, _RECENT, _NOW, _EARLIER]).hstack(
        [*summarise(record, rows, ["bun", "creatinine", "fio2"], [_SO_FAR]), *_hours(record, rows)]
    )
    own = {
        # Whole hours, since the minutes between two registrations are a habit of one hospital's clerks.
        "hours in hospital before intensive care": pl.col("before").floor(),
        "shock index: latest": _latest("heart_rate") / _latest("sbp"),
        "shock index: in 6 h": _recent("heart_rate", "mean") / _recent("sbp", "mean"),
        "bun over creatinine": _latest("bun") / _latest("creatinine"),
        "spo2 over fio2": _latest("spo2") / _latest("fio2"),
    }
    for name in VITALS:
        now = pl.col(_NOW.column(name, "mean")).fill_null(_latest(name))
        own |= {
            f"{name}: lowest in 6 h": _recent(name, "min"),
            f"{name}: highest in 6 h": _recent(name, "max"),
            f"{name}: spread in 6 h": pl.col(_RECENT.column(name, "std")),
            f"{name}: change in 6 h": now - pl.col(_EARLIER.column(name, "mean")),
            f"{name}: {COUNT} per hour of intensive care": pl.col(_SO_FAR.column(name, "count"))
            / pl.col("since").clip(1),
        }
    return scores.hstack(known.select(**own))


def _latest(name: str) -> pl.Expr:
    return pl.col(_SO_FAR.column(name, "last"))


def _recent(name: str, statistic: str) -> pl.Expr:
    return pl.col(_RECENT.column(name, statistic)).fill_null(_latest(name))


def _hours(record: Record, rows: pl.DataFrame) -> pl.DataFrame:
    """Those in hospital `before` the first ICU stay, and those `since` it began."""
    hours = (24 * days_since("start").max()).round(3)
    admitted = per_row(record.known("admissions", rows), rows, admitted=hours)
    since = per_row(record.known("stays", rows).filter(level="icu"), rows, since=hours)
    return since.hstack(admitted).select("since", before=(pl.col("admitted") - pl.col("since")).round(2))
