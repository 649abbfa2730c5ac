"""`wardlight export`: a record, or a study's rows, for other tools."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from wardlight.errors import InputError
from wardlight.outputs import given_path, new_file, new_folder
from wardlight.parallel import WORKERS
from wardlight.progress import step, track
from wardlight.record import Record, open_record
from wardlight.record.parts import divide
from wardlight.sources.labels import Labels, with_labels
from wardlight.sources.standards.meds.shards import shards
from wardlight.sources.standards.meds.writing import subjects, write_dataset
from wardlight.studies import find_study
from wardlight.studies.cohort_rule import refuse_missing_unit
from wardlight.studies.study import Examples, Settings

FORMATS = ("meds", "labels", "features")
PARTS_AT_ONCE = 2 * WORKERS


def export(
    record: Record | Path | str,
    to: Path | str,
    *,
    format: str = "meds",
    study: str | None = None,
    settings: Mapping[str, Any] | None = None,
    labels: Labels | None = None,
) -> pl.LazyFrame:
    """Write `record` for other tools, and return the rows that were written.

    `meds` makes the new folder `to`, a MEDS dataset, which includes the labels of `study` if one is named. `labels`
    and `features` write one Parquet file of the study's prospective rows: as MEDS labels, or with their features.
    """
    target, opened = given_path(to), open_record(record)
    if format not in FORMATS:
        raise InputError(f"There is no export format called {format!r}. Choose one of: {', '.join(FORMATS)}.")
    if study is None and (format != "meds" or settings or labels is not None):
        asked = f"The format {format}" if format != "meds" else "--set" if settings else "--labels"
        raise InputError(f"{asked} needs a study. Name one with --study.")
    if study:
        resolved = find_study(study).settings("prospective", settings or {})
        opened = with_labels(opened, labels, resolved.supplied_label)
    if format == "meds":
        if target.suffix.lower() == ".parquet":
            raise InputError(f"{target} would be a folder of MEDS. For one file, choose the format labels or features.")
        with new_folder(target) as draft:
            if study:
                (folder := draft / "labels" / Path(study).stem).mkdir(parents=True)
                _labels(opened, _examples(study, opened, resolved)).write_parquet(folder / "0.parquet")
            write_dataset(opened, draft)
        return pl.scan_parquet(shards(target.resolve()), glob=False)
    if target.suffix.lower() != ".parquet":
        raise InputError(f"{target} would be a Parquet file. End its name in .parquet.")
    with new_file(target) as draft:
        examples = _examples(str(study), opened, resolved)
        if format == "labels":
            _labels(opened, examples).write_parquet(draft)
        else:
            _write_features(opened, examples, draft)
    return pl.scan_parquet(target.resolve(), glob=False)


def _examples(name: str, record: Record, settings: Settings) -> Examples:
    study = find_study(name)
    protocol = study.protocols["prospective"]
    if protocol.examples is None:
        raise InputError(f"The study {study.name} offers no rows to export. Export the record alone.")
    if obstacle := study.obstacle(record):
        raise InputError(f"Cannot export {study.name}: {obstacle.rstrip('.')}.")
    refuse_missing_unit(record, settings)
    with step(f"Labelling {study.name}"):
        examples = protocol.examples(record, settings.completed(record))
    if examples.rows.is_empty():
        raise InputError(f"This record has no row for {study.name}. `wardlight check` shows what it holds.")
    return examples


def _labels(record: Record, examples: Examples) -> pl.DataFrame:
    rows = examples.rows.drop_nulls("label").join(subjects(record), on="patient_id")
    return rows.select("subject_id", prediction_time="time", boolean_value="label").sort(pl.all())


def _write_features(record: Record, examples: Examples, file: Path) -> None:
    """A few of the record's parts at a time, since a whole matrix may not fit in memory."""
    parts = divide(record, examples.rows)
    pieces: list[Path] = []
    for first in track(range(0, len(parts), PARTS_AT_ONCE), "Building features"):
        rows = examples.rows[np.concatenate(parts[first : first + PARTS_AT_ONCE])]
        pieces.append(file.with_name(f"{first}.part"))
        known = rows.select("patient_id", "admission_id", "time", "label", *examples.outcomes)
        known.hstack(examples.features(rows)).write_parquet(pieces[-1])
    pl.scan_parquet(pieces, glob=False).sink_parquet(file)
