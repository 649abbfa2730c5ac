"""Outputs that appear whole or not at all, readable by their owner only."""

import ctypes
import errno
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

import polars as pl
from filelock import FileLock, Timeout

from wardlight.errors import InputError

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2
_LOCK, _PARTIAL = ".wardlight.lock", ".wardlight.partial"
_NO_ROOM = [os.strerror(code) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]
_NEARLY_FULL_BYTES = 1 << 20


def given_path(path: Path | str) -> Path:
    """A user's path. No shell expands the ~ in one that comes from Python."""
    return Path(os.path.expanduser(path))  # noqa: PTH111  # pathlib fails on a name such as ~draft


@contextmanager
def locked(target: Path) -> Iterator[None]:
    """Be the only writer of `target`, which need not exist. The lock is a file beside it, and dies with its process.

    `new_folder` and `new_file` take this lock themselves, so hold it only around writes to paths inside `target`.
    """
    with ExitStack() as held:
        try:
            for parent in reversed(target.resolve().parents):
                if not parent.exists():
                    parent.mkdir(exist_ok=True)
                    held.callback(_remove_if_empty, parent)
            held.enter_context(_holding(_beside(target, _LOCK), wait=0.2))  # a neighbour may be checking the lock
        except Timeout:
            raise InputError(f"Another command is writing {target}. Wait for it, or choose another place.") from None
        except OSError as error:
            raise InputError(f"Cannot write {target}: {error.strerror}. Choose another place.") from error
        yield


@contextmanager
def new_folder(target: Path, approve_replacing: Callable[[Path], None] | None = None) -> Iterator[Path]:
    """Yield a draft folder that becomes `target` if the block succeeds.

    A `target` that holds anything is refused, unless `approve_replacing` is given and raises nothing for it.
    """
    guard = approve_replacing or refuse_existing
    # A mount point cannot be renamed over, and a shell would be left in the deleted folder.
    if target.exists() and (target.samefile(".") or os.path.ismount(target.resolve())):
        raise InputError(f"{target} is the current folder or a mount point. Name a new folder inside it.")
    with _scratch_beside(target) as scratch:
        if _is_taken(target):
            guard(target)
        draft = scratch / "draft"
        draft.mkdir(mode=0o700)
        yield draft
        for path in draft.rglob("*"):
            path.chmod(0o700 if path.is_dir() else 0o600)
        if _is_taken(target):
            guard(target)
            _flush(draft.rglob("*"))
            _exchange(draft, target.resolve())
        else:
            draft.rename(target.resolve())


@contextmanager
def new_file(target: Path) -> Iterator[Path]:
    """Yield a draft path that replaces `target` if the block succeeds."""
    if target.is_dir():
        raise InputError(f"{target} is a folder. Give the path of a file.")
    with _scratch_beside(target) as scratch:
        draft = scratch / target.name
        yield draft
        draft.chmod(0o600)
        if target.exists():
            _flush([draft])
        draft.replace(target.resolve())


def check_table_name(target: Path) -> None:
    if target.suffix.lower() not in (".parquet", ".csv"):
        raise InputError(f"Cannot tell the format of {target}. End its name in .parquet or .csv.")


def write_table(frame: pl.DataFrame, target: Path) -> None:
    """Write a .parquet or a .csv file, by its name."""
    check_table_name(target)
    with new_file(target) as draft:
        if target.suffix.lower() == ".csv":
            write_csv(frame, draft)
        else:
            frame.write_parquet(draft)


def write_csv(frame: pl.DataFrame, target: Path | IO[bytes]) -> None:
    """Write a CSV in which text that a spreadsheet would run as a formula stays text."""
    while structs := [name for name, dtype in frame.schema.items() if dtype == pl.Struct]:
        frame = frame.unnest(structs, separator="_")
    text = pl.col(pl.String)
    is_formula = text.str.contains(r"^[=+\-@\t\r]") & text.cast(pl.Float64, strict=False).is_null()
    frame.with_columns(pl.when(~is_formula).then(text).otherwise("'" + text)).write_csv(
        target, datetime_format="%Y-%m-%dT%H:%M:%S%.f"
    )


def is_leftover(path: Path) -> bool:
    """Whether it is a lock or a draft, such as a killed command leaves."""
    return path.name.endswith((_LOCK, _PARTIAL))


def _is_taken(target: Path) -> bool:
    return target.exists() and (not target.is_dir() or any(target.iterdir()))


def refuse_existing(target: Path) -> None:
    if reviews := next(target.glob("*.reviews.sqlite"), None):  # which no command can make again
        raise InputError(f"{target} already exists, and holds the ward's {reviews.name}. Choose another folder.")
    raise InputError(f"{target} already exists. Choose another folder, or remove it first.")


def _flush(paths: Iterable[Path]) -> None:
    """Put a draft on the disk before the earlier output goes, or a power cut could lose both."""
    for path in filter(Path.is_file, paths):
        with path.open("r+b") as file:
            os.fsync(file.fileno())


def _exchange(draft: Path, target: Path) -> None:
    """Swap two folders: in one step on Linux, and otherwise by way of `<target>.earlier`, where a kill leaves it."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    if rename and rename(_AT_FDCWD, bytes(draft), _AT_FDCWD, bytes(target), _RENAME_EXCHANGE) == 0:
        return
    earlier = target.rename(target.with_name(f"{target.name}.earlier"))
    try:
        draft.rename(target)
    except BaseException:
        earlier.rename(target)
        raise
    earlier.rename(draft)


@contextmanager
def _scratch_beside(target: Path) -> Iterator[Path]:
    # A rename is atomic only within one file system.
    scratch = _beside(target, _PARTIAL)
    with locked(target):
        try:
            shutil.rmtree(scratch, ignore_errors=True)
            _remove_abandoned(scratch.parent)
            scratch.mkdir(mode=0o700)
            yield scratch
        except Exception as error:
            if cause := _lack_of_room(error, scratch.parent):
                raise InputError(f"Cannot write {target}: {cause}. Make room, or choose another place.") from error
            raise
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _lack_of_room(error: Exception, folder: Path) -> str | None:
    """Each library wraps the system's refusal in an error of its own, and some leave its words out."""
    link: BaseException | None = error
    while link:
        if stated := next((cause for cause in _NO_ROOM if cause in str(link)), None):
            return stated
        link = link.__context__
    is_full = not isinstance(error, InputError) and shutil.disk_usage(folder).free < _NEARLY_FULL_BYTES
    return os.strerror(errno.ENOSPC) if is_full else None


def _remove_abandoned(folder: Path) -> None:
    """Delete the drafts of killed commands, which can hold patient data. A live command holds its lock."""
    for lock in folder.glob(f".*{_LOCK}"):
        with suppress(OSError), _holding(lock, wait=0):
            shutil.rmtree(lock.with_name(lock.name.removesuffix(_LOCK) + _PARTIAL), ignore_errors=True)


@contextmanager
def _holding(lock: Path, wait: float) -> Iterator[None]:
    with FileLock(lock, timeout=wait, mode=0o600):
        try:
            yield
        finally:
            with suppress(OSError):  # Windows cannot delete an open file
                lock.unlink()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _beside(target: Path, suffix: str) -> Path:
    target = target.resolve()
    return target.parent / f".{target.name}{suffix}"
