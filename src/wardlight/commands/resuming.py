"""A folder that is filled step by step, and that the same command takes up again after an interruption."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wardlight.errors import InputError
from wardlight.outputs import given_path, is_leftover, locked, new_file, refuse_existing
from wardlight.studies.runs import library_versions

_UNFINISHED = ".unfinished.json"
_LOGS = (".log", ".out", ".err")  # a shell may be writing one beside the source's files


@contextmanager
def resumable(folder: Path, inputs: dict[str, Path | str | None], seed: int) -> Iterator[None]:
    """Make `folder`, or enter one that was left unfinished with the same inputs. Each step must appear whole.

    A failure before any step is finished leaves nothing behind.
    """
    plan = {name: _stamp(given, folder) for name, given in inputs.items()} | {"seed": str(seed)} | library_versions()
    marker = folder / _UNFINISHED
    with locked(folder):
        is_new = not folder.exists()
        if is_empty := is_new or (folder.is_dir() and not _has_steps(folder)):
            folder.mkdir(exist_ok=True)
            folder.chmod(0o700)
        elif not marker.is_file():
            refuse_existing(folder)
        elif changed := [name for name in plan if json.loads(marker.read_bytes()).get(name) != plan[name]]:
            raise InputError(
                f"{folder} holds an unfinished run, but its {changed[0]} has changed since. "
                "Choose another folder, or remove it first."
            )
        try:
            if is_empty:
                with new_file(marker) as draft:
                    draft.write_text(json.dumps(plan, indent=2), encoding="utf-8")
            yield
        except BaseException:
            if not _has_steps(folder):
                shutil.rmtree(folder) if is_new else marker.unlink(missing_ok=True)
            raise
        marker.unlink()


def _has_steps(folder: Path) -> bool:
    """Whether it holds anything but the marker and what a killed step left."""
    return any(path.name != _UNFINISHED and not is_leftover(path) for path in folder.iterdir())


def _stamp(given: Path | str | None, output: Path) -> str:
    """A digest of the paths, sizes and times of the files there. A database is known by its URL alone."""
    if given is None or "://" in str(given):
        known = [str(given).rpartition("@")[2]]  # without the password, which a digest would let someone guess at
    else:
        stats = {path: path.stat() for path in _files(given_path(given).resolve(), output)}
        known = sorted(f"{path} {stat.st_size} {stat.st_mtime_ns}" for path, stat in stats.items())
    return hashlib.sha256(repr(known).encode()).hexdigest()


def _files(root: Path, output: Path) -> Iterator[Path]:
    if root.is_file():
        yield root
    seen = {output.resolve()}
    for home, subfolders, files in os.walk(root, followlinks=True):
        if (real := Path(home).resolve()) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        paths = (real / name for name in files if not name.startswith(".") and not name.endswith(_LOGS))
        yield from filter(Path.is_file, paths)
