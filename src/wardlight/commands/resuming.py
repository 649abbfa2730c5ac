"""A folder that is filled step by step, and that the same command takes up again after an interruption."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wardlight.errors import InputError
from wardlight.outputs import locked, new_folder
from wardlight.studies.runs import library_versions

_UNFINISHED = "unfinished.json"


@contextmanager
def resumable(folder: Path, inputs: dict[str, Path | str | None], seed: int) -> Iterator[None]:
    """Make `folder`, or enter one that was left unfinished with the same inputs. Each step must appear whole.

    A failure before any step is finished leaves nothing behind.
    """
    plan = {name: _stamp(given, folder) for name, given in inputs.items()} | {"seed": str(seed)} | library_versions()
    marker = folder / _UNFINISHED
    if not marker.is_file():
        with new_folder(folder) as draft:
            (draft / _UNFINISHED).write_text(json.dumps(plan, indent=2), encoding="utf-8")
    with locked(folder):
        earlier = json.loads(marker.read_bytes())
        if changed := [name for name in plan if earlier.get(name) != plan[name]]:
            if _has_steps(folder):
                raise InputError(
                    f"{folder} holds an unfinished run, but its {changed[0]} has changed since. "
                    "Choose another folder, or remove it first."
                )
            marker.write_text(json.dumps(plan, indent=2), encoding="utf-8")
        try:
            yield
        except BaseException:
            if not _has_steps(folder):
                shutil.rmtree(folder.resolve())
            raise
        marker.unlink()


def _has_steps(folder: Path) -> bool:
    return any(path.name != _UNFINISHED and ".wardlight." not in path.name for path in folder.iterdir())


def _stamp(given: Path | str | None, output: Path) -> str:
    """A digest of the names, sizes and times of the files there. A database is known by its URL alone."""
    if given is None or "://" in str(given):
        # Without the password, which a digest would let someone guess at.
        return hashlib.sha256(str(given).rpartition("@")[2].encode()).hexdigest()
    root, output = Path(given).resolve(), output.resolve()
    files = [path for path in sorted([root, *root.rglob("*")]) if path.is_file() and not path.name.startswith(".")]
    stats = {path.relative_to(root): path.stat() for path in files if not path.is_relative_to(output)}
    return hashlib.sha256(repr([(str(n), s.st_size, s.st_mtime_ns) for n, s in stats.items()]).encode()).hexdigest()
