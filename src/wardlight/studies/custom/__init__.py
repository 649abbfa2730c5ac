"""A study of the user's own: their labels, with the shared features, models and report."""

from typing import Annotated, Self

import polars as pl
from pydantic import Field, model_validator

from wardlight.clinical.spells import FOREVER, hospital_stays
from wardlight.errors import CannotTrainError, InputError
from wardlight.progress import warn
from wardlight.record import Record
from wardlight.sources.names import cleaned
from wardlight.sources.normalise.context import BEFORE_ADMISSION
from wardlight.studies.custom.schedule import Origin, Place, in_words, schedule_of, scheduled
from wardlight.studies.risk.definition import Definition, Results, RiskSettings, Wording
from wardlight.studies.risk.engine import prospective
from wardlight.studies.risk.supplied import label_names, supplied, supplied_label, supplied_times, unusable
from wardlight.studies.study import Study

_MOST_NAMES = 10


class CustomSettings(RiskSettings, frozen=True):
    label: str = ""  # its name in the labels table; by default the only one
    # When to score, beside the times of any labels. Without `hours`, all three are read from the training labels.
    place: Place = "hospital"
    origin: Origin = "midnight"
    hours: tuple[Annotated[float, Field(ge=0, le=100_000)], ...] = Field((), max_length=1000)

    @model_validator(mode="after")
    def _on_the_clock(self) -> Self:
        if self.origin == "midnight" and any(hour not in range(24) for hour in self.hours):
            raise ValueError("Hours after midnight are whole, from 0 to 23. For others, set origin=arrival")
        return self

    @property
    def supplied_label(self) -> str:
        return self.label or "outcome"

    def completed(self, record: Record) -> Self:
        names = label_names(record)
        name = cleaned(self.label) or (names[0] if len(names) == 1 else "")
        if name not in names:
            # Very many names are likely those of patients, in a column that should not be there.
            choice = ", ".join(names) if len(names) <= _MOST_NAMES else "the column name, or else remove that column"
            raise CannotTrainError("custom", f"choose a label with --set label=NAME, from: {choice}")
        if reason := unusable(record, name):
            raise CannotTrainError("custom", reason)
        if _in_hospital(record, supplied(record, name)).is_empty():
            raise CannotTrainError("custom", "no label is timed while its patient was in hospital. Check the dates")
        if self.hours:
            return self.model_copy(update={"label": name})
        if self.model_fields_set & {"place", "origin"} and "hours" not in self.model_fields_set:
            raise CannotTrainError("custom", "place and origin describe a schedule, so set its hours too")
        place, origin, hours = schedule_of(record, _in_hospital(record, supplied(record, name).drop_nulls()))
        return self.model_copy(update={"label": name, "place": place, "origin": origin, "hours": hours})


def rows(record: Record, settings: CustomSettings) -> pl.DataFrame:
    regular = scheduled(record, settings.place, settings.origin, settings.hours)
    return (
        pl.concat([_in_hospital(record, supplied_times(record, settings.label)), regular])
        .unique()
        .sort("admission_id", "time")
    )


def _in_hospital(record: Record, labels: pl.DataFrame) -> pl.DataFrame:
    """A prediction timed after discharge or death would have the outcome among its inputs, and an early one nothing."""
    stays = hospital_stays(record).select(
        "admission_id", entry=pl.col("start") - BEFORE_ADMISSION, exit=pl.col("end").fill_null(FOREVER)
    )
    timed = labels.join(stays, on="admission_id", maintain_order="left")
    return timed.filter(pl.col("time").is_between("entry", "exit")).drop("entry", "exit")


def results(record: Record, scored: pl.DataFrame, settings: CustomSettings, seed: int) -> Results:
    labels = supplied_times(record, settings.label)
    used = _in_hospital(record, labels).height
    if used < labels.height:
        warn(f"Labels timed outside their admission were not used: {labels.height - used:,}.")
    return {}, {"labels": pl.DataFrame({"given": labels.height, "in_hospital": used})}


def wording(settings: CustomSettings) -> Wording:
    regular = f", and {in_words(settings.place, settings.origin, settings.hours)}" if settings.hours else ""
    return Wording(
        outcome=settings.label.replace("_", " "),
        rows=f"patients at each labelled time{regular}",
        label=f"the supplied label “{settings.label}” is 1",
        unlabelled="no label was supplied for them",
    )


def _check_rows(record: Record, settings: CustomSettings, scored: pl.DataFrame) -> None:
    if scored.is_empty() and not settings.hours:
        raise InputError("This run has no schedule. Give times at which patients were in hospital with --labels.")
    if skipped := supplied_times(record, settings.label).join(scored, on=["admission_id", "time"], how="anti").height:
        warn(f"Labelled times outside their admission or the cohort were not scored: {skipped:,}.")


def _no_labels(record: Record) -> str | None:
    return None if label_names(record) else "the record has no labels. Give a file of them with --labels"


DEFINITION = Definition(
    wording=wording,
    rows=rows,
    label=lambda record, rows, settings: supplied_label(record, rows, settings.label),
    settings=CustomSettings,
    results=results,
    comparators=("sofa", "news2"),
    template="custom.html",
)

STUDY = Study(
    name="custom",
    question="A study of your own",
    scoring_needs=(),
    training_needs=(),
    empty_cohort=_no_labels,
    protocols={"prospective": prospective(DEFINITION)},
    check_rows=_check_rows,
)
