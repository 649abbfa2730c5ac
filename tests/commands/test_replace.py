"""`import --replace` swaps a whole record, and destroys nothing else."""

import subprocess
import sys

import polars as pl
import pytest
from exports import CLEAN, contents, imported, write_export

import wardlight
from wardlight import InputError, outputs
from wardlight.record import open_record


@pytest.fixture
def newer(tmp_path):
    return write_export(tmp_path / "newer", admissions=CLEAN["admissions"] + "a4,p1,2024-02-01,2024-02-02,Urgent\n")


@pytest.mark.parametrize("platform", [sys.platform, "without an atomic exchange"])
def test_a_record_is_replaced_only_when_asked(tmp_path, newer, monkeypatch, platform):
    earlier = imported(tmp_path)
    with pytest.raises(InputError, match="--replace"):
        wardlight.import_source(newer, tmp_path / "record")
    monkeypatch.setattr(outputs, "sys", type("sys", (), {"platform": platform}))
    assert wardlight.import_source(newer, tmp_path / "record", replace=True).manifest.rows["admissions"] == 4
    assert sorted(path.name for path in tmp_path.iterdir()) == ["newer", "record", "source"]
    with pytest.raises((OSError, pl.exceptions.PolarsError)):  # and not the new record's rows
        contents(earlier)


def test_other_files_are_never_deleted(tmp_path, newer):
    imported(tmp_path)
    with pytest.raises(InputError, match="not a record"):
        wardlight.import_source(newer, tmp_path / "source", replace=True)
    (notes := tmp_path / "record" / "cultures" / "notes.txt").touch()
    with pytest.raises(InputError, match=r"notes\.txt"):
        wardlight.import_source(newer, tmp_path / "record", replace=True)
    assert notes.exists()


def test_the_earlier_record_outlives_a_failed_or_killed_import(tmp_path, newer):
    before = contents(imported(tmp_path))
    with pytest.raises(InputError):
        wardlight.import_source(write_export(tmp_path / "bad", admissions="x\n1\n"), tmp_path / "record", replace=True)
    dies = (
        "import os, sys; from wardlight.commands import import_source as command;"
        "command.seal = lambda *_: os._exit(9);"
        "command.import_source(*sys.argv[1:], replace=True)"
    )
    assert subprocess.run([sys.executable, "-c", dies, newer, tmp_path / "record"]).returncode == 9
    assert contents(open_record(tmp_path / "record")) == before


def test_an_export_that_has_lost_half_a_large_table_replaces_nothing(tmp_path):
    def export(doses):
        lines = "admission_id,drug,route,start\n" + "a1,cefepime,iv,2024-03-02 10:00\n" * doses
        return write_export(tmp_path / str(doses), medications=lines)

    wardlight.import_source(export(200), tmp_path / "record")
    with pytest.raises(InputError, match="99 rows of medications, under half"):
        wardlight.import_source(export(99), tmp_path / "record", replace=True)
    assert wardlight.import_source(export(100), tmp_path / "record", replace=True).manifest.rows["medications"] == 100


@pytest.mark.parametrize("header_only", [True, False])
def test_an_export_that_has_lost_a_table_replaces_nothing(tmp_path, header_only):
    header = "admission_id,drug,route,start\n"
    doses = "".join(f"a1,cefepime,iv,2024-03-02 {hour}:00\n" for hour in range(10, 20))
    before = wardlight.import_source(write_export(tmp_path / "source", medications=header + doses), tmp_path / "record")
    failed = write_export(tmp_path / "failed", medications=header)
    if not header_only:
        (failed / "medications.csv").unlink()
    with pytest.raises(InputError, match="has no medications"):
        wardlight.import_source(failed, tmp_path / "record", replace=True)
    assert open_record(tmp_path / "record").manifest == before.manifest


def test_an_export_of_a_shorter_period_replaces_a_longer_one(tmp_path):
    def export(stays):
        admissions = "admission_id,patient_id,start,end\n" + "".join(f"a{n},p1,2024-03-01,\n" for n in range(stays))
        doses = "admission_id,drug,route,start\n" + "".join(f"a{n},cefepime,iv,2024-03-02\n" for n in range(stays))
        tables = {"patients": CLEAN["patients"], "admissions": admissions, "medications": doses}
        return write_export(tmp_path / str(stays), tables)

    wardlight.import_source(export(900), tmp_path / "record")
    assert wardlight.import_source(export(300), tmp_path / "record", replace=True).manifest.rows["medications"] == 300


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(write_export(tmp_path / "source"))
    wardlight.import_source("~/source", "~/record")
    wardlight.antibiogram("~/record", "~/check.csv")
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["check.csv", "record", "source"]


def test_a_record_of_a_later_format_is_not_replaced(tmp_path, newer):
    imported(tmp_path)
    manifest = tmp_path / "record" / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"format_version": 1', '"format_version": 2'))
    with pytest.raises(InputError, match="format version 2"):
        wardlight.import_source(newer, tmp_path / "record", replace=True)
