"""What is measured. Each function runs in a process and a folder of its own, and may return a note for the table.

Those in `peers` run in their peer's environment, so they cannot import Wardlight.
"""

import os
import resource
import time
from contextlib import contextmanager

from harness.measure import processes

clock = {}


@contextmanager
def timed():
    """Mark the work itself, apart from starting Python, importing libraries and saving what is compared."""
    wall, cpu = time.perf_counter(), _cpu_seconds()
    yield
    clock.update(work_wall=time.perf_counter() - wall, work_cpu=_cpu_seconds() - cpu)


def _cpu_seconds():
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    workers = sum(seconds for pid, seconds, _ in processes(os.getpid()) if pid != os.getpid())
    return workers + sum(usage.ru_utime + usage.ru_stime for usage in usages)
