"""What a record says about itself."""

from datetime import datetime, timedelta
from typing import Literal

from pydantic import BaseModel

FORMAT_VERSION = 1


class Dropped(BaseModel, frozen=True):
    """Source rows that did not reach the record."""

    table: str
    reason: str
    rows: int


class Unmapped(BaseModel, frozen=True):
    """A name that no vocabulary knows. `kind` is drug, route, measurement, unit, organism and so on."""

    kind: str
    name: str
    rows: int


class Manifest(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    source: str
    source_version: str | None = None
    export_time: datetime
    real_dates: bool = True  # False where dates are shifted per patient, so that no calendar is shared
    simulated: bool = False
    # As the mapping declared them, for reading labels that are supplied later.
    time_zone: str | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    fingerprint: str = ""
    rows: dict[str, int] = {}
    dropped: list[Dropped] = []
    unmapped: list[Unmapped] = []
    incomplete: dict[str, str] = {}  # tables in which no row does not mean no event, each with the reason
    silent_since: dict[str, datetime] = {}  # facts that end long before the export, and their last hour
    notes: list[str] = []  # what the import assumed, such as a declared lag

    @property
    def silences(self) -> list[str]:
        """A warning of all that has fallen silent, unless the record is cut before that."""
        return [
            f"The export has no {facts} in its last {hours:,} hours, so all that depends on them is out of date. "
            "Check that they were exported whole."
            for facts, last in self.silent_since.items()
            if (hours := (self.export_time - last) // timedelta(hours=1)) >= 24
        ]

    def __str__(self) -> str:
        patients, admissions = (self.rows.get(table, 0) for table in ("patients", "admissions"))
        dropped = sum(loss.rows for loss in self.dropped)
        return (
            f"{self.source}: {patients:,} patients, {admissions:,} admissions, {sum(self.rows.values()):,} rows; "
            f"{dropped:,} rows dropped, {len(self.unmapped):,} names unmapped. "
            f"Export time: {self.export_time:%Y-%m-%d %H:%M}."
        )
