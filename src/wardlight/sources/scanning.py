"""A database's own CSV dump, of any size. One thread unzips it while another parses it."""

import csv
import io
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path

import numpy as np
import polars as pl

from wardlight.errors import InputError
from wardlight.progress import step
from wardlight.sources.background import ahead
from wardlight.sources.delimited import LONGEST_ROW_BYTES, blocks, opened

Columns = Mapping[str, pl.DataType | type[pl.DataType]]
Sieve = Callable[[pl.DataFrame], pl.DataFrame]

BLOCK_BYTES = 10 << 20
BATCH_ROWS = 250_000  # keeps a column under 8 MB, from which size Polars' allocator does not reuse memory
_BATCH_BLOCKS = 8  # rows that pass a sieve keep their whole block's text in memory


def header_of(path: Path) -> list[str]:
    """The file's column names, in lower case."""
    with opened(path) as file:
        return _header(file)


def scan(
    path: Path, columns: Columns, optional: Collection[str] = (), sieve: Sieve | None = None
) -> Iterator[pl.DataFrame]:
    """Batches of `columns`, at least one. An `optional` column that the file lacks is null.

    `sieve` thins each block's rows as soon as they are parsed, in the parser's thread.
    """
    with step(f"Reading {path.name}"):
        yield from ahead(_batches(path, columns, optional, sieve))


def _header(file: io.BufferedIOBase) -> list[str]:
    line = file.readline(LONGEST_ROW_BYTES).decode("utf-8-sig", "replace").rstrip("\r\n")
    return [cell.strip().lower() for cell in next(csv.reader([line]))]


def _batches(path: Path, columns: Columns, optional: Collection[str], sieve: Sieve | None) -> Iterator[pl.DataFrame]:
    with opened(path) as file:
        header = _header(file)
        absent = [name for name in columns if name not in header]
        if needed := [name for name in absent if name not in optional]:
            raise InputError(f"{path} has no column {', '.join(needed)}. Export or download the table again, whole.")
        schema = pl.Schema({str(place): columns.get(name, pl.String) for place, name in enumerate(header)})
        wanted = [
            (pl.lit(None, dtype) if name in absent else pl.col(str(header.index(name)))).alias(name)
            for name, dtype in columns.items()
        ]
        waiting: list[pl.DataFrame] = []
        # A header tells the parser how wide rows are, even if a block's first row is short.
        for block in ahead(blocks(file, path, BLOCK_BYTES, header=",".join(schema).encode() + b"\n"), 2):
            if _is_cut_short(block, len(header)):
                raise EOFError
            if sum(map(len, waiting)) >= BATCH_ROWS or len(waiting) == _BATCH_BLOCKS:
                yield pl.concat(waiting, rechunk=True)
                waiting = []
            rows = _parsed(block, schema, wanted)
            waiting.append(sieve(rows) if sieve else rows)
        yield pl.concat(waiting, rechunk=True)


def _is_cut_short(block: bytes, width: int) -> bool:
    """Whether the file stops within a row, which Polars would fill up with nulls."""
    if not block[block.rfind(b"\n") + 1 :].strip():
        return False
    *_, last = csv.reader(io.StringIO(block.decode("latin-1"), newline=""))
    return len(last) < width


def _parsed(block: bytes, schema: pl.Schema, wanted: list[pl.Expr]) -> pl.DataFrame:
    try:
        rows = pl.scan_csv(block, schema=schema).select(wanted).collect()
    except pl.exceptions.ComputeError:  # allowing for stray bytes in every block would take a third longer
        rows = pl.scan_csv(block, schema=schema, encoding="utf8-lossy").select(wanted).collect()
    # Stray quotes in columns that are skipped would swallow the lines between them. Parsing every column refuses them.
    if b'"' in block and rows.height + 1 < np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")):
        pl.scan_csv(block, schema=schema, encoding="utf8-lossy").collect()
    return rows
