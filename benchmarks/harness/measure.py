"""Run one of `programs` in a process of its own, and measure it with all that it starts. Linux only."""

import json
import os
import select
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

SAMPLE_SECONDS = 0.1


@dataclass(frozen=True)
class Measured:
    wall: float
    cpu: float
    peak: float  # gigabytes
    work_wall: float | None = None  # of the part that the program marks as `timed`
    work_cpu: float | None = None
    note: str = ""
    agreement: str = ""  # of a peer's output with ours


def measure(program: str, arguments: Sequence[object], folder: Path, python: Path | str = sys.executable) -> Measured:
    """`program` is "module.function". It runs in `folder`, where it leaves its output and its log."""
    paths = {
        "PYTHONPATH": str(Path(__file__).resolve().parents[1]),
        "PATH": os.pathsep.join([str(Path(python).parent), os.environ["PATH"]]),
    }
    log, said = folder / "log.txt", folder / "said.json"
    command = [str(python), "-m", "programs", program, json.dumps(arguments, default=str)]
    with log.open("w") as output:
        began = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=os.environ | paths, stdout=output, stderr=output)
    peak, cpu, ended = 0, {}, os.pidfd_open(process.pid)
    while not select.select([ended], [], [], SAMPLE_SECONDS)[0]:
        family = list(processes(process.pid))
        peak = max(peak, sum(memory for _, _, memory in family))
        cpu |= {pid: seconds for pid, seconds, _ in family}
    wall = time.perf_counter() - began
    os.close(ended)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        raise ChildProcessError(f"{program} failed. The end of {log}:\n{log.read_text(errors='replace')[-2000:]}")
    # The kernel's totals are exact, but miss workers that nobody waited for, and do not add up their memory.
    cpu_seconds = max(usage.ru_utime + usage.ru_stime, sum(cpu.values()))
    return Measured(wall, cpu_seconds, max(peak, usage.ru_maxrss * 1024) / 1e9, **json.loads(said.read_text()))


def processes(pid: int) -> Iterator[tuple[int, float, int]]:
    """The id, CPU seconds and resident bytes of a process and of each of its descendants."""
    with suppress(OSError):  # it has just ended
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        ticks, pages = int(fields[11]) + int(fields[12]), int(fields[21])
        yield pid, ticks / os.sysconf("SC_CLK_TCK"), pages * os.sysconf("SC_PAGE_SIZE")
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            with suppress(OSError):  # that thread has
                for child in children.read_text().split():
                    yield from processes(int(child))
