"""Damaged and oversized files are refused with a message, and never crash the import."""

import gzip
import io
import os
import random
import zipfile
from contextlib import suppress
from datetime import datetime

import polars as pl
import pytest
import xlsxwriter
from exports import CLEAN, frames, mutated, write_export

import wardlight
from wardlight import InputError
from wardlight.sources.cells import CellReader
from wardlight.sources.ledger import Ledger
from wardlight.sources.mapping import Mapping

PEOPLE = {table: CLEAN[table] for table in ("patients", "admissions")}
FUZZ_ROUNDS = int(os.environ.get("WARDLIGHT_FUZZ_ROUNDS", "8"))
PSV = b"HR|Temp|Age|Gender|HospAdmTime|ICULOS|SepsisLabel\n80|NaN|55|1|-4.5|1|0\n91|38.2|55|1|-4.5|2|1\n"
TOML = b'date_order = "dmy"\n[tables.patients]\nfrom = "patients"\ncolumns.sex = ["sex"]\n[names.sex]\nF = "female"\n'


def saved(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def far_corner(file):
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "admission_id")
        sheet.write("XFD1048576", 1)


def zip_bomb(file):
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", bytes(100 << 20))


def import_with(folder, name, content):
    source = write_export(folder / "source", {} if name.endswith(".psv") else PEOPLE)
    if name == "susceptibilities.csv":
        write_export(source, {"cultures": CLEAN["cultures"]})
    (source / name).write_bytes(content)
    return wardlight.import_source(source, folder / "record")


STAYS = CLEAN["stays"].encode()
BLANK_MEGABYTES = gzip.compress(b",,,,\n" * (4 << 20))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("stays.csv.gz", lambda: gzip.compress(STAYS)[:-9], "stays.csv.gz is truncated"),
        ("stays.csv.gz", lambda: STAYS, "not a valid gzip"),
        ("stays.csv.gz", lambda: gzip.compress(STAYS) + BLANK_MEGABYTES * 50, "expands over"),
        ("stays.csv", lambda: b"x" * (3 << 20), "row of over 1 MB"),
        ("stays.csv", lambda: STAYS * 60 + b"x" * (3 << 20), "row of over 1 MB"),
        ("stays.csv", lambda: b"a," * 5000, "over 2000 columns"),
        ("stays.csv", lambda: b",".join(b"c%d" % i for i in range(1000)) + b"\nx" * 9000, "far fewer cells"),
        ("stays.parquet", lambda: saved(frames()["stays"].write_parquet)[:-20], "not valid Parquet"),
        ("stays.xlsx", lambda: saved(zip_bomb), "too large"),
        ("stays.xlsx", lambda: saved(far_corner), "too large"),
        ("stays.xlsx", lambda: STAYS, "not an Excel workbook"),
        ("stays.xls", lambda: STAYS, "does not read .xls"),
        ("source.toml", lambda: b"a = " + b"[" * 100_000, "nested too deeply"),
        ("p1.psv", lambda: PSV[:-8], "truncated"),
    ],
)
def test_refused(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        import_with(tmp_path, name, content())
    assert not (tmp_path / "record").exists()


SEEDS = {f"{table}.csv": CLEAN[table].encode for table in CLEAN} | {
    "stays.xlsx": lambda: saved(frames()["stays"].write_excel),
    "source.toml": lambda: TOML,
    "p1.psv": lambda: PSV,
}


@pytest.mark.parametrize("name", SEEDS)
def test_fuzzed_files_import_whole_or_not_at_all(tmp_path, name):
    rng, content = random.Random(name), SEEDS[name]()
    for attempt in range(FUZZ_ROUNDS):
        folder = tmp_path / str(attempt)
        try:
            record = import_with(folder, name, mutated(content, rng))
        except InputError:
            assert [path.name for path in folder.iterdir()] == ["source"]
        else:
            assert record.table("admissions").collect()["start"].is_not_null().all()


def test_fuzzed_cells_are_read_or_refused():
    rng = random.Random(0)
    seeds = [b"2024-03-01T08:00:00+01:00", b"25/03/24 8:00 pm", b"1 Mar 2024", b"45352.5", b"1.250,5", b"<0.5"]
    for _ in range(FUZZ_ROUNDS * 4):
        cells = pl.Series("time", [mutated(rng.choice(seeds), rng).decode("latin-1") for _ in range(200)])
        reader = CellReader(Mapping(date_order="dmy", decimal=",", time_zone="Europe/Paris"), Ledger())
        with suppress(InputError):
            assert len(reader.times.read(cells, "file")) == len(reader.numbers.read(cells, "file")) == len(cells)


@pytest.mark.parametrize(
    ("formula", "result", "message"),
    [("=1+#VALUE!", "#VALUE!", "end is not a valid date"), ("=C2+8", "", "formulas without their results")],
)
def test_a_formula_with_an_error_or_no_result_is_not_an_empty_cell(tmp_path, formula, result, message):
    folder = write_export(tmp_path / "source", {"patients": CLEAN["patients"]})
    with xlsxwriter.Workbook(folder / "admissions.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["admission_id", "patient_id", "start", "end"])
        sheet.write_row(1, 0, ["a1", "p1", "2024-03-01 10:00"])
        sheet.write_formula(1, 3, formula, value=result)
    with pytest.raises(InputError, match=message):
        wardlight.import_source(folder, tmp_path / "record")


def typed_export(folder, ids=pl.String, value=pl.Float64, zone=None):
    admissions = "admission_id,patient_id,start,end\n11,p1,2024-03-01 10:00,\n"
    write_export(folder, {"patients": CLEAN["patients"], "admissions": admissions})
    row = {"admission_id": 11, "time": datetime(2024, 3, 2, 9), "name": "temperature", "value": 38.3, "unit": "Cel"}
    types = {"admission_id": ids, "value": value, "time": pl.Datetime("us", zone)}
    pl.DataFrame(row).cast(types).write_parquet(folder / "measurements.parquet")
    return folder


def test_decimal_ids_and_short_floats_read_as_they_would_print(tmp_path):
    record = wardlight.import_source(typed_export(tmp_path / "in", pl.Decimal(38, 10), pl.Float32), tmp_path / "record")
    assert record.table("measurements").select("admission_id", "value").collect().rows() == [("11", 38.3)]


@pytest.mark.parametrize("zone", ["UTC", "Etc/UTC", "GMT"])
def test_utc_by_any_name_does_not_mix_with_the_wall_clock(tmp_path, zone):
    with pytest.raises(InputError, match="do not share one time zone"):
        wardlight.import_source(typed_export(tmp_path / "in", zone=zone), tmp_path / "record")
