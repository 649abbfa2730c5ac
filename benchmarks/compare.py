"""Measure Wardlight and other tools side by side, each in a process of its own, and print a Markdown table. Linux only.

The work folder keeps the peers' environments, the inputs and the results, so a second call measures only what is new.
Delete WORK/inputs when the format of a record or a run has changed.
"""

import argparse
import sys
import tempfile
from itertools import product
from pathlib import Path

from harness.contest import SIZES, prepare, take_turn
from harness.jobs import JOBS
from harness.table import table
from harness.workspace import UnavailableError, Workspace


def parse() -> argparse.Namespace:
    groups = {job.group: [other.name for other in JOBS if other.group == job.group] for job in JOBS}
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="groups and their jobs:\n" + "\n".join(f"  {name}: {' '.join(jobs)}" for name, jobs in groups.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("jobs", nargs="*", metavar="JOB", help="jobs or groups; by default, all")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    tools = list(dict.fromkeys(tool.name for job in JOBS for tool in job.tools))
    parser.add_argument("--tools", nargs="+", choices=tools, default=tools, metavar="TOOL", help=", ".join(tools))
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "wardlight-benchmarks"), metavar="DIR")
    parser.add_argument(
        "--scaler", type=Path, metavar="SCRIPT", help="called with COPIES OUT, it writes copies of the MIMIC-IV demo"
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--again", action="store_true", help="replace earlier results")
    mode.add_argument("--prepare", action="store_true", help="make environments and inputs, and measure nothing")
    mode.add_argument("--show", action="store_true", help="only print earlier results")
    options = parser.parse_args()
    if unknown := set(options.jobs) - {*groups, *(job.name for job in JOBS)}:
        parser.error(f"there is no job called {min(unknown)}; --help lists them")
    return options


def main() -> None:
    options = parse()
    work, missing, failed = Workspace(options.work.resolve(), options.scaler), {}, False
    jobs = [job for job in JOBS if not options.jobs or {job.name, job.group} & set(options.jobs)]
    for job, size in product([] if options.show else jobs, options.sizes):
        for tool in job.tools:
            if size not in job.amounts or size not in tool.sizes or tool.name not in options.tools:
                continue
            name = job.turn(size, tool)
            try:
                if options.prepare:
                    prepare(work, job, size, tool)
                elif options.again or not work.result(name):
                    take_turn(work, job, size, tool)
            except UnavailableError as reason:
                missing[name] = str(reason)
            except ChildProcessError as error:
                print(error, file=sys.stderr)
                missing[name], failed = "FAILED", True
    print(table(work, jobs, options.sizes, missing))
    sys.exit(failed)


if __name__ == "__main__":
    main()
