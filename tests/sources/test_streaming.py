"""However a database's files are cut into blocks, zipped or ordered, the import gives the same record."""

import csv
import gzip
import io
import random
import shutil
import threading
from itertools import count, product

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from records import real_data

import wardlight
from wardlight import InputError
from wardlight.record import storage
from wardlight.sources import database, delimited, scanning
from wardlight.sources.background import ahead
from wardlight.sources.lookup import Lookup, distinct

COLUMNS = {"id": pl.Int64, "text": pl.String, "more": pl.String}


def scanned(path):
    return pl.concat(scanning.scan(path, COLUMNS))


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_blocks_never_split_a_quoted_cell(tmp_path, monkeypatch, quoting, newline):
    rng = random.Random(0)
    cells = ["".join(rng.choices('a1.,""\n é', k=rng.randint(1, 9))) for _ in range(2000)]
    rows = [[number, *cells[2 * number : 2 * number + 2]] for number in range(1000)]
    text = io.StringIO()
    csv.writer(text, quoting=quoting, lineterminator=newline).writerows([list(COLUMNS), *rows])
    path = tmp_path / "table.csv"
    path.write_bytes(text.getvalue().encode())
    monkeypatch.setattr(delimited, "_PIECE_BYTES", 7)
    with delimited.opened(path) as file:
        blocks = list(delimited.blocks(file, path, 20))  # held all at once, though their buffers are reused
    assert b"".join(blocks) == path.read_bytes() and len(blocks) > 300
    assert all(block.count(b'"') % 2 == 0 and block.endswith(b"\n") for block in blocks)
    monkeypatch.setattr(scanning, "BLOCK_BYTES", 1000)
    assert scanned(path).rows() == list(map(tuple, rows))


def test_a_stray_byte_costs_one_character(tmp_path):
    (tmp_path / "table.csv").write_bytes(b"id,text,more\n1,37 \xb0C,x\n")
    assert scanned(tmp_path / "table.csv").rows() == [(1, "37 \ufffdC", "x")]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda zipped: zipped[:-8] + bytes(4) + zipped[-4:], "not a valid gzip"),
        (lambda zipped: zipped + zipped[:30], "truncated"),
        (lambda zipped: zipped + gzip.compress(b"7,a"), "truncated"),
        (lambda zipped: zipped + gzip.compress(b'7,"' + b"a\n" * (1 << 20)), "never closed"),
    ],
)
def test_damage_at_the_end_of_an_archive_is_reported_and_leaves_no_thread(tmp_path, monkeypatch, spoil, message):
    monkeypatch.setattr(scanning, "BLOCK_BYTES", 5000)
    rows = b"id,text,more\n" + b"".join(b"%d,a,b\n" % number for number in range(10_000))
    (tmp_path / "table.csv.gz").write_bytes(spoil(gzip.compress(rows)))
    threads = set(threading.enumerate())
    with pytest.raises(InputError, match=message):
        scanned(tmp_path / "table.csv.gz")
    assert set(threading.enumerate()) <= threads


def test_a_stage_runs_only_so_far_ahead():
    numbers = count(1)
    stage = ahead(numbers, 2)
    assert [next(stage), next(stage)] == [1, 2]
    stage.close()
    assert next(numbers) <= 5


@pytest.mark.parametrize("dtype", [pl.Int64, pl.String])
@pytest.mark.parametrize("known", [[], [None, 30, 4, 100]])
@pytest.mark.parametrize("run", [0, 1, 5])
def test_a_lookup_equals_a_left_join(dtype, known, run):
    table = pl.DataFrame({"key": pl.Series(known, dtype=pl.Int64).cast(dtype)}).with_row_index()
    keys = pl.Series("key", [key for key in (4, 1, None, 100, 999, 30, 5, 4) for _ in range(run)], pl.Int64).cast(dtype)
    expected = keys.to_frame().join(table, on="key", how="left", maintain_order="left").drop("key")
    assert_frame_equal(Lookup(table, "key").of(keys), expected)


def test_distinct_rows_tell_null_from_empty_and_one_column_from_another():
    texts = [None, "", "a", "ab", "b"]
    rows = pl.DataFrame(list(product(texts, texts, [None, True, False])), orient="row")
    rows = rows.sample(2000, with_replacement=True, seed=0)
    kinds, places = distinct(rows)
    assert_frame_equal(kinds, rows.group_by(pl.all()).len(), check_row_order=False)
    assert_frame_equal(kinds.drop("len")[places], rows)


def test_shuffled_rows_in_many_members_blocks_and_files_give_the_same_record(mimic_iv, tmp_path, monkeypatch):
    source = shutil.copytree(real_data("mimic-iv-demo"), tmp_path / "source", copy_function=shutil.copyfile)
    for table in ("icu/chartevents", "icu/outputevents", "hosp/labevents", "hosp/emar", "hosp/pharmacy"):
        path = source / f"{table}.csv.gz"
        text = pl.read_csv(path, infer_schema=False).sample(fraction=1, shuffle=True, seed=0).write_csv().encode()
        path.write_bytes(b"".join(gzip.compress(text[at : at + 999_999], 0) for at in range(0, len(text), 999_999)))
    monkeypatch.setattr(scanning, "BLOCK_BYTES", 1 << 20)
    monkeypatch.setattr(scanning, "BATCH_ROWS", 20_000)
    monkeypatch.setattr(database, "BATCH_ROWS", 2000)
    monkeypatch.setattr(storage, "ROWS_PER_FILE", 50_000)
    record = wardlight.import_source(source, tmp_path / "record")
    assert len(list((tmp_path / "record" / "measurements").iterdir())) > 3
    for field in ("rows", "dropped", "unmapped", "notes", "export_time"):
        assert getattr(record.manifest, field) == getattr(mimic_iv.manifest, field)
    for table in mimic_iv.tables:
        assert_frame_equal(record.table(table), mimic_iv.table(table), check_row_order=False)


def test_the_same_files_give_the_same_bytes(mimic_iv, tmp_path):
    assert wardlight.import_source(real_data("mimic-iv-demo"), tmp_path / "record").manifest == mimic_iv.manifest
