"""Who is scored and when, and what happened next."""

from datetime import timedelta

import polars as pl

from wardlight.clinical.infections import EPISODE, bacteremia_episodes
from wardlight.clinical.reports import standing_reports
from wardlight.clinical.spells import clock_times, hospital_stays, since_admission
from wardlight.record import Record
from wardlight.record.days import earliest
from wardlight.record.tables import OPEN

HORIZON = timedelta(hours=24)


def all_times(record: Record) -> pl.DataFrame:
    """admission_id and time at 00:00, 08:00 and 16:00 of every admission."""
    return clock_times(record, hospital_stays(record), (0, 8, 16)).select("admission_id", "time")


def scoring_times(record: Record, settings: object = None) -> pl.DataFrame:
    """Those times, except from when an episode is known until its 14 days are over."""
    rows, episodes = all_times(record), ongoing_episodes(record)
    return rows.filter(~within(rows, episodes, pl.col("known_at"), pl.col("until")))


def ongoing_episodes(record: Record) -> pl.DataFrame:
    """Each episode under its own admission, and under one that begins within a day, as after an emergency visit."""
    episodes, drawn = bacteremia_episodes(record), pl.col("until") - EPISODE
    admissions = record.table("admissions").select("admission_id", "patient_id", "start").collect()
    carried = episodes.drop("admission_id").join(admissions, on="patient_id")
    carried = carried.filter(pl.col("start").is_between(earliest(drawn), drawn + HORIZON))
    return pl.concat([episodes, carried.select(episodes.columns)])


def label(record: Record, rows: pl.DataFrame, settings: object = None) -> pl.Series:
    """Whether a culture that proves bacteremia is drawn in (time, time + 24 h], in this admission or after it.

    Null from the draw until its result, while a blood culture that could change the answer is pending, and where the
    export came before the 24 hours or the admission had ended.
    """
    episodes, drawn = draws(record, bacteremia_episodes(record)), pl.col("time")
    ongoing = draws(record, ongoing_episodes(record))
    pending = draws(record, blood_cultures(record).filter(pl.col("status").is_in(OPEN)))
    staying = hospital_stays(record).filter(pl.col("end").is_null())
    cut_short = (pl.col("time") + HORIZON > record.export_time) & pl.col("admission_id").is_in(
        staying["admission_id"].implode()
    )
    return rows.select(
        label=pl.when(within(rows, ongoing, drawn, pl.max_horizontal("known_at", "until")))
        .then(None)
        .when(within(rows, episodes, drawn - HORIZON, drawn))
        .then(True)
        .when(~cut_short & ~pl.lit(within(rows, pending, drawn - HORIZON, drawn + EPISODE)))
        .then(False)
    ).to_series()


def draws(record: Record, cultures: pl.DataFrame) -> pl.DataFrame:
    """`cultures` as outcomes: under each admission that they follow, at the earliest `time` that they can have had."""
    return since_admission(record, cultures).with_columns(time=earliest(pl.col("time")))


def blood_cultures(record: Record) -> pl.DataFrame:
    """One row per blood culture that was not cancelled."""
    cultures = standing_reports(record).filter(pl.col("status") != "cancelled", specimen="blood", test="culture")
    columns = ("admission_id", "patient_id", "culture_id", "time", "status")
    return cultures.select(columns).unique(maintain_order=True).collect()


def within(rows: pl.DataFrame, events: pl.DataFrame, start: pl.Expr, stop: pl.Expr) -> pl.Series:
    """Whether each row's time lies in [start, stop) of any event of its admission."""
    periods = events.select("admission_id", start=start, stop=stop)
    inside = (
        rows.select("admission_id", "time")
        .with_row_index("row")
        .join(periods, on="admission_id")
        .filter(pl.col("time").is_between("start", "stop", closed="left"))
    )
    return pl.repeat(False, rows.height, eager=True).scatter(inside["row"].unique(), True)


def empty_cohort(record: Record) -> str | None:
    if blood_cultures(record).drop_nulls("admission_id").is_empty():
        return "no admission has a blood culture"
    if label(record, scoring_times(record)).drop_nulls().is_empty():
        return "no admission has a scoring time (00:00, 08:00 or 16:00) with a known outcome"
    return None
