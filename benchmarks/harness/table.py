"""The results as a Markdown table."""

from collections.abc import Iterator, Mapping, Sequence

from harness.contest import SIZES, Job, Tool
from harness.measure import Measured
from harness.workspace import Workspace

HEAD = """\
| Job | Size | Tool | Process, s | CPU, s | Peak, GB | Work, s | Work CPU, s | Ratio | CPU ratio | Growth | Notes |
|---|--:|---|--:|--:|--:|--:|--:|--:|--:|--:|---|"""
KEY = """\
Process is the whole process with all that it starts; for a command, that is the command line. Work is the job without
starting Python and importing libraries; for a command, that is the call of its Python function. The ratios are a peer's
work over Wardlight's. Growth is the work over that of a tenth of the data. MEDS-Tab and MIMIC_IV_MEDS start processes
of their own, whose start is in their work, so compare their Process with ours."""


def table(work: Workspace, jobs: Sequence[Job], sizes: Sequence[str], missing: Mapping[str, str]) -> str:
    """`missing` says why a turn has no result."""
    lines = [
        "| " + " | ".join(cells) + " |"
        for job in jobs
        for size in SIZES
        if size in sizes and size in job.amounts
        for cells in _rows(work, job, size, missing)
    ]
    return "\n".join([HEAD, *lines, "", KEY])


def _rows(work: Workspace, job: Job, size: str, missing: Mapping[str, str]) -> Iterator[list[str]]:
    ours = work.result(job.turn(size, job.tools[0]))
    for tool in job.tools:
        name, about = job.turn(size, tool), [job.name, f"{job.amounts[size]:,} {job.unit}".strip(), tool.name]
        if name in missing:
            yield [*about, *[""] * 8, missing[name]]
        elif found := work.result(name):
            figures = [found.wall, found.cpu, found.peak, found.work_wall, found.work_cpu]
            figures += _ratios(found, None if tool is job.tools[0] else ours)
            figures += _ratios(found, _tenth(work, job, size, tool))[:1]
            yield [*about, *map(_figure, figures), "; ".join(filter(None, [found.note, found.agreement]))]


def _tenth(work: Workspace, job: Job, size: str, tool: Tool) -> Measured | None:
    smaller = (other for other, amount in job.amounts.items() if 10 * amount == job.amounts[size])
    return next((work.result(job.turn(other, tool)) for other in smaller), None)


def _ratios(one: Measured, other: Measured | None) -> list[float | None]:
    if other and one.work_wall and one.work_cpu and other.work_wall and other.work_cpu:
        return [one.work_wall / other.work_wall, one.work_cpu / other.work_cpu]
    return [None, None]


def _figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.{0 if value >= 100 else 1 if value >= 1 else 2 if value >= 0.1 else 3}f}"
