"""ACES, through its Python API, which spares it the start of its command line for every shard."""

from pathlib import Path

import polars as pl
from aces.config import TaskExtractorConfig
from aces.predicates import get_predicates_df
from aces.query import query
from omegaconf import DictConfig

from programs import timed


def cohort(record, meds):
    with timed():
        task = TaskExtractorConfig.load(Path(__file__).with_name("vap.yaml"))
        found = query(task, get_predicates_df(task, DictConfig({"standard": "meds", "path": f"{meds}/events.parquet"})))
        # ACES cannot keep only the first row of each admission.
        discharge = pl.col("stay.end_summary").struct.field("timestamp_at_end")
        rows = found.sort("index_timestamp").group_by("subject_id", discharge).first()
    rows.select("subject_id", "label", time="index_timestamp").write_parquet("cohort.parquet")
