"""Delimited text of any size, plain or gzipped: finding it, opening it, and cutting it into blocks of whole rows."""

import csv
import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import cycle
from pathlib import Path

import polars as pl
from isal import igzip, isal_zlib

from wardlight.errors import InputError

BLOCK_BYTES = 16 << 20
LONGEST_ROW_BYTES = 1 << 20
# Tables compress about tenfold. The allowance lets small, repetitive files through.
GREATEST_EXPANSION = 200
EXPANSION_ALLOWANCE_BYTES = 64 << 20
_BUFFERS = 5
_PIECE_BYTES = 1 << 20
_CLOSING_QUOTE = re.compile(rb'"(?<=[\w.)\]%]")(?=[^"])')


def find_csv(folder: Path, table: str) -> Path | None:
    """The .csv or .csv.gz of `table`, in any letter case, in `folder` or one level below."""
    names = (f"{table.lower()}.csv", f"{table.lower()}.csv.gz")
    for home, subfolders, files in os.walk(folder, followlinks=True):
        subfolders[:] = sorted(subfolders) if Path(home) == folder else []
        if found := [file for file in files if file.lower() in names]:
            return Path(home, min(found))
    return None


@contextmanager
def opened(path: Path) -> Iterator[io.BufferedIOBase]:
    """The bytes of a file, unzipped. Damage met while it is open becomes one clear message."""
    try:
        if zipped := path.suffix.lower() == ".gz":
            _refuse_bomb(path)
        with igzip.IGzipFile(path) if zipped else path.open("rb") as file:
            yield file
    except EOFError as error:
        raise InputError(f"{path} is truncated: it ends too early. Download or copy it again.") from error
    except (igzip.BadGzipFile, isal_zlib.error) as error:  # type: ignore[misc]
        raise InputError(f"{path} is damaged: it is not a valid gzip file. Download or copy it again.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the file and its permissions.") from error
    except (pl.exceptions.PolarsError, csv.Error) as error:
        # The parser's own message quotes the row, which may be a patient's.
        raise InputError(
            f"{path} is damaged: a row has too many cells, an unclosed quote or a value of the wrong type. "
            "Export it again, with quotes around cells that hold the separator."
        ) from error


def _refuse_bomb(path: Path) -> None:
    """Judge a zipped file by its start, before any work is spent on its rows."""
    with path.open("rb") as file, suppress(EOFError):
        start = igzip.IGzipFile(fileobj=io.BytesIO(file.read(EXPANSION_ALLOWANCE_BYTES // GREATEST_EXPANSION)))
        if all(start.read(1 << 20) for _ in range(EXPANSION_ALLOWANCE_BYTES >> 20)):
            raise too_expansive(path)


def too_expansive(path: Path) -> InputError:
    return InputError(f"{path} expands over {GREATEST_EXPANSION}-fold, as no table does. Unzip it to check it.")


def greatest_size(path: Path) -> int:
    """The most bytes that a compressed file may hold."""
    return GREATEST_EXPANSION * path.stat().st_size + EXPANSION_ALLOWANCE_BYTES


def blocks(
    file: io.BufferedIOBase, path: Path, block_bytes: int = BLOCK_BYTES, *, header: bytes = b""
) -> Iterator[bytes]:
    """The rest of `file` in blocks of whole rows, each after `header`: at least one block."""
    limit, size = greatest_size(path), 0
    # Fresh memory costs as much as unzipping does. A buffer lends its bytes, and copies them only if they are still
    # in use when its turn comes again.
    for turn, buffer in enumerate(cycle([io.BytesIO() for _ in range(_BUFFERS)])):
        buffer.seek(0)
        buffer.write(header)
        in_quotes, filled = False, 0
        while filled < block_bytes and (piece := file.read(min(_PIECE_BYTES, block_bytes))):
            filled += buffer.write(piece)
            in_quotes = _ends_in_quotes(piece, in_quotes)
        if turn and not filled:
            return
        buffer.write(_rest_of_row(file, path, in_quotes))
        if (size := size + filled) > limit:
            raise too_expansive(path)
        buffer.truncate()
        yield buffer.getvalue()


def _rest_of_row(file: io.BufferedIOBase, path: Path, in_quotes: bool) -> bytearray:
    rest = bytearray()
    while line := file.readline(LONGEST_ROW_BYTES):
        rest += line
        if len(rest) >= LONGEST_ROW_BYTES:
            raise InputError(f"{path} has a row of over 1 MB, or a quote that is never closed. Export it again.")
        if not (in_quotes := _ends_in_quotes(line, in_quotes)):
            break
    return rest


def _ends_in_quotes(text: bytes, begins_in_quotes: bool) -> bool:
    """Counting every quote is slow, so count from one near the end that can only close a cell."""
    stop = text.rfind(b'"') + 1
    if closing := _CLOSING_QUOTE.search(text, max(stop - 4096, 0), stop + 1):
        return text.count(b'"', closing.end(), stop) % 2 == 1
    return begins_in_quotes ^ (text.count(b'"', 0, stop) % 2 == 1)
