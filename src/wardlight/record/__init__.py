"""The record: a hospital's facts in fixed tables, and the view of them as of any time."""

from wardlight.record.manifest import Dropped, Manifest, Unmapped
from wardlight.record.record import Record, once_per_record
from wardlight.record.storage import open_record
from wardlight.record.tables import TABLES, TIME

__all__ = ["TABLES", "TIME", "Dropped", "Manifest", "Record", "Unmapped", "once_per_record", "open_record"]
