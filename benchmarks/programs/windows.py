"""Windowed statistics of the commonest measurements, at 00:00, 08:00 and 16:00 of every admission."""

import json
import math
from pathlib import Path

import polars as pl

from programs import timed
from wardlight.clinical.spells import clock_times
from wardlight.features.measured import common_measurements
from wardlight.features.windows import Window, summarise
from wardlight.record import open_record

NAMES = 20
# The statistics that MEDS-Tab has too.
WINDOWS = [Window(hours, ("count", "sum", "min", "max")) for hours in (6, 24, math.inf)]


def prepare(record):
    """The rows, and the columns that every tool is to give for them."""
    opened = open_record(record)
    rows = clock_times(opened, opened.table("admissions").collect(), (0, 8, 16)).select("admission_id", "time")
    rows.write_parquet("rows.parquet")
    columns = [
        {"column": window.column(name, statistic), "name": name, "hours": window.hours, "statistic": statistic}
        for name in common_measurements(opened, rows, NAMES)[0]
        for window in WINDOWS
        for statistic in window.statistics
    ]
    Path("columns.json").write_text(json.dumps(columns))


def as_meds(record, task):
    """Only the measurements asked for, with each admission as a subject.

    MEDS-Tab 0.2.0 ends a window at the last event before a row, and loses the last event of each moment. So every row
    and moment gets a closing event. It drops each value whose code is not another code followed by /value, so a spare
    subject holds the bare names. Two faults cannot be met in the data: its minima and maxima come out empty,
    and it counts the moments with a value other than zero, not the values.
    """
    rows = pl.read_parquet(Path(task, "rows.parquet")).with_columns(subject_id=pl.col("admission_id").rle_id())
    rows = rows.cast({"subject_id": pl.Int64})
    facts = open_record(record).table("measurements").filter(pl.col("name").is_in(_names(task))).collect()
    events = facts.join(rows.select("admission_id", "subject_id").unique(), on="admission_id").select(
        "subject_id", time="known_at", code=pl.col("name") + "/value", numeric_value=pl.col("value").cast(pl.Float32)
    )
    spare = events.unique("code").with_columns(pl.col("code").str.strip_suffix("/value"), subject_id=-1)
    moments = pl.concat(each.select("subject_id", "time") for each in (events, rows)).unique()
    events = pl.concat([events, spare, moments.with_columns(code=pl.lit("CLOSE"))], how="diagonal_relaxed")
    events.sort("subject_id", "time", maintain_order=True).write_parquet("data/train/0.parquet", mkdir=True)
    labels = rows.select("subject_id", prediction_time="time", boolean_value=False)
    labels.write_parquet("labels/train/0.parquet", mkdir=True)


def _names(task):
    return list(dict.fromkeys(column["name"] for column in json.loads(Path(task, "columns.json").read_text())))


def ours(record, task):
    names = _names(task)
    with timed():
        features = summarise(open_record(record), pl.read_parquet(Path(task, "rows.parquet")), names, WINDOWS)
    features.write_parquet("features.parquet", compression="lz4")
    return f"{features.height:,} rows, {features.width} columns"


def agreement(our_folder, their_folder, record, task):
    mine, theirs = (pl.read_parquet(Path(folder, "features.parquet")) for folder in (our_folder, their_folder))
    shares = {}
    for column in json.loads(Path(task, "columns.json").read_text()):
        a, b = mine[column["column"]], theirs[column["column"]].cast(pl.Float32)
        same = a.is_close(b, rel_tol=1e-5).fill_null(False) | (a.is_null() & b.is_null())
        shares.setdefault(column["statistic"], []).append(same.mean())
    differing = {statistic: 1 - sum(each) / len(each) for statistic, each in shares.items() if min(each) < 1}
    verdicts = (f"{name} DIFFERS in {differing[name]:.2%}" if name in differing else f"same {name}" for name in shares)
    return ", ".join(verdicts) if differing else "same values"
