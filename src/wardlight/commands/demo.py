"""`wardlight demo`: the whole product on a simulated hospital."""

from itertools import count
from pathlib import Path

from wardlight.commands.run import Results, open_results, run_into
from wardlight.commands.simulate import simulate
from wardlight.outputs import given_path, new_folder

ADMISSIONS = 3000


def demo(to: Path | str | None = None, *, seed: int = 0) -> Results:
    """Simulate a hospital to `to`/source and `run` it. By default `to` is a new folder, wardlight-demo."""
    folder = _free_folder() if to is None else given_path(to)
    with new_folder(folder) as draft:
        simulate(draft / "source", admissions=ADMISSIONS, seed=seed)
        skipped = run_into(draft, draft / "source", seed=seed)
    return open_results(folder, skipped)


def _free_folder() -> Path:
    names = (Path("wardlight-demo" + (f"-{number}" if number > 1 else "")) for number in count(1))
    return next(name for name in names if not name.exists())
