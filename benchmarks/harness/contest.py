"""A job, the tools that do it, and their turns."""

import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from harness.measure import measure
from harness.workspace import Workspace

SIZES = ("small", "usual", "large")


@dataclass(frozen=True)
class Tool:
    name: str
    program: str
    environment: str | None = None
    sizes: Sequence[str] = SIZES
    # What only this tool needs, such as its own format of the data, as further arguments. Making it is not timed.
    inputs: Callable[[Workspace, int], list] = lambda work, amount: []


@dataclass(frozen=True)
class Job:
    name: str
    group: str
    unit: str
    amounts: Mapping[str, int]  # by size
    inputs: Callable[[Workspace, int], list]  # the arguments of every tool's program
    tools: Sequence[Tool]  # Wardlight first
    agreement: str | None = None  # a program that is given our output folder, a peer's and the inputs

    def turn(self, size: str, tool: Tool) -> str:
        return f"{self.name}.{self.amounts[size]}.{tool.name}"


def prepare(work: Workspace, job: Job, size: str, tool: Tool) -> list:
    work.python(tool.environment)
    return [*job.inputs(work, job.amounts[size]), *tool.inputs(work, job.amounts[size])]


def take_turn(work: Workspace, job: Job, size: str, tool: Tool) -> None:
    name, arguments = job.turn(size, tool), prepare(work, job, size, tool)
    print(f"Measuring {name}", file=sys.stderr)
    folder = work.empty(f"outputs/{name}")
    work.keep(name, measure(tool.program, arguments, folder, work.python(tool.environment)))
    if job.agreement is None:
        shutil.rmtree(folder)
        return
    for peer in job.tools[1:] if tool is job.tools[0] else [tool]:
        _compare(work, job, size, peer)


def _compare(work: Workspace, job: Job, size: str, peer: Tool) -> None:
    """Once both have had a turn, add to the peer's result whether they agree."""
    names = [job.turn(size, tool) for tool in (job.tools[0], peer)]
    ours, theirs = map(work.result, names)
    if job.agreement and ours and theirs:
        arguments = [*(work.folder / "outputs" / name for name in names), *job.inputs(work, job.amounts[size])]
        verdict = measure(job.agreement, arguments, work.empty("outputs/agreement")).note
        work.keep(names[1], replace(theirs, agreement=verdict))
