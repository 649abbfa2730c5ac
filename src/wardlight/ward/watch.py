"""Keep the snapshot in step with the record's folder."""

import logging
from collections.abc import Callable
from pathlib import Path
from threading import Event

from wardlight.errors import InputError
from wardlight.record import Record, open_record
from wardlight.record.storage import MANIFEST
from wardlight.ward.snapshot import Snapshot

CHECK_SECONDS = 1.0

_log = logging.getLogger(__name__)


class Watcher:
    """`snapshot` is always whole: the last one serves until the next is ready."""

    def __init__(self, record: Record | Path, build: Callable[[Record], Snapshot]) -> None:
        self._record, self._build = record, build
        self._seen = self._version()
        self.snapshot = build(open_record(record))
        self.problem: str | None = None  # why the folder's newer record is not the one shown

    def watch(self, stop: Event) -> None:
        while not stop.wait(CHECK_SECONDS):
            self.refresh()

    def refresh(self) -> None:
        version = self._version()
        if version == self._seen:
            return
        try:
            self.snapshot, self.problem = self._build(open_record(self._record)), None
        except Exception as error:  # whatever went wrong, the round goes on with the last good data
            if self._version() == version:  # otherwise it was replaced again while being read
                # Another library's message may quote patient data.
                self.problem = str(error) if isinstance(error, InputError) else f"{type(error).__name__} while scoring."
                _log.error("The new record could not be loaded: %s", self.problem)
        self._seen = version

    def _version(self) -> tuple[int, int] | None:
        if isinstance(self._record, Record):
            return None
        try:
            status = (self._record / MANIFEST).stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns
