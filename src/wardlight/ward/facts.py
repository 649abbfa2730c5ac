"""What the app knows of one inpatient. The pages and the API show the same objects."""

import hashlib
from datetime import datetime, timedelta
from typing import Literal, get_args

from pydantic import BaseModel

from wardlight.clinical.spectrum import Activity

DAY = timedelta(hours=24)
TIMELINE = timedelta(days=7)

# The most pressing first.
AlertKind = Literal["untreated", "mismatch", "unread", "unproven", "risk", "review", "duplicate", "oral", "long"]
PRIORITY = {kind: rank for rank, kind in enumerate(get_args(AlertKind))}
URGENT = ("untreated", "mismatch")


class Treatment(BaseModel):
    """An unbroken run of one antimicrobial by one route."""

    drug: str
    route: str | None
    dose: str | None
    frequency: str | None
    indication: str | None
    start: datetime
    end: datetime | None  # null while it runs
    last_dose: datetime | None  # null where only orders are recorded
    days: int
    ordered: bool  # an order for it is open
    wears_off: datetime | None  # when its next dose is or was due; null unless nearly every order has doses
    overdue: bool  # that was over a day ago
    systemic: bool
    prophylaxis: bool


class Isolate(BaseModel):
    organism: str
    results: dict[str, str]  # S, I or R for each drug
    flags: list[str]  # such as MRSA
    significance: Literal["pathogen", "possible contaminant", "uncertain", "not understood"]
    activity: dict[str, Activity]  # of each running systemic drug


class Culture(BaseModel):
    culture_id: str
    specimen: str | None
    test: str
    time: datetime
    known_at: datetime | None
    status: str
    this_admission: bool
    isolates: list[Isolate]


class Reading(BaseModel):
    value: float
    time: datetime
    lowest: float | None  # in the last 24 hours
    highest: float | None
    before: float | None  # the latest value that is 2 to 4 days old


class Driver(BaseModel):
    variable: str
    feature: str | None = None
    value: float | None = None
    shifts: dict[str, float]  # of each figure: a risk's in log odds, the others in their own units


class PastRound(BaseModel):
    """A similar past patient, with no id or date."""

    stopped: bool
    course_day: int
    age_decade: float | None
    infection: str
    los: float
    mortality: float


class Estimate(BaseModel):
    """One study's row of `wardlight score --at`, or the reason why there is none."""

    time: datetime | None = None
    figures: dict[str, float] = {}
    alert: bool = False
    reported: bool = False  # the laboratory has since reported what the score foretold
    simulated_model: bool = False  # the patient is real and the model's were not, so the figures mean nothing
    reason: str | None = None
    drivers: list[Driver] = []
    similar: list[PastRound] = []


class Alert(BaseModel):
    key: str  # the same for as long as the facts behind the alert are
    kind: AlertKind
    title: str  # never holds text from the record
    detail: str
    risk: float | None = None

    @classmethod
    def about(cls, kind: AlertKind, title: str, detail: str, *facts: object, risk: float | None = None) -> "Alert":
        key = hashlib.sha256(repr((kind, facts)).encode()).hexdigest()[:16]
        return cls(key=key, kind=kind, title=title, detail=detail, risk=risk)


class Patient(BaseModel):
    admission_id: str
    patient_id: str
    age: int | None
    sex: str | None
    admitted: datetime
    unit: str | None
    bed: str | None
    level: str | None
    ventilated: bool
    care_limit: str | None
    course_start: datetime | None
    course_day: int | None
    treatments: list[Treatment]
    earlier_treatments: list[Treatment]  # in admissions that ended in the last 14 days
    cultures: list[Culture]  # newest first
    earlier_resistance: list[str]
    readings: dict[str, Reading]
    last_measured: datetime | None
    cautions: dict[str, bool | None]  # null where it could not be checked
    estimates: dict[str, Estimate] = {}
    alerts: list[Alert] = []

    @property
    def running(self) -> list[Treatment]:
        return [treatment for treatment in self.treatments if treatment.end is None]

    @property
    def present_cautions(self) -> list[str]:
        return [name for name, found in self.cautions.items() if found]
