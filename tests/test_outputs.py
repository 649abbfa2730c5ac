"""Outputs appear whole, have one writer, and leave no draft behind."""

import shutil
import subprocess
import sys
from types import SimpleNamespace

import polars as pl
import pytest

from wardlight import InputError
from wardlight.outputs import locked, new_file, new_folder, write_csv, write_table


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_of_two_writers_to_one_folder_the_second_is_refused_before_it_starts(tmp_path):
    with new_folder(tmp_path / "out") as first:
        (first / "who").write_text("first")
        with pytest.raises(InputError, match="Another command is writing"), new_folder(tmp_path / "out"):
            pytest.fail("The second writer started.")
    assert (tmp_path / "out" / "who").read_text() == "first"
    assert names(tmp_path) == ["out"]


def test_a_lock_holds_under_any_name_of_the_folder_and_allows_writes_inside(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "out")
    with locked(tmp_path / "out"):
        with new_folder(tmp_path / "out" / "part"):
            pass
        with pytest.raises(InputError, match="Another command"), locked(tmp_path / "link"):
            pass
    with locked(tmp_path / "link"):
        assert names(tmp_path / "out") == ["part"]


@pytest.mark.parametrize("next_output", ["killed", "another"])
def test_the_next_command_removes_the_draft_of_a_killed_one_and_no_other(tmp_path, next_output):
    dies = (
        "import os, pathlib, sys; from wardlight.outputs import new_folder\n"
        "with new_folder(pathlib.Path(sys.argv[1])) as draft: (draft / 'patients').touch(); os._exit(9)"
    )
    (tmp_path / ".download.partial").mkdir()
    with new_folder(tmp_path / "live") as live:
        (live / "kept").touch()
        subprocess.run([sys.executable, "-c", dies, tmp_path / "killed"])
        assert list(tmp_path.rglob("patients"))
        with new_file(tmp_path / next_output) as draft:
            draft.touch()
    assert names(tmp_path) == [".download.partial", next_output, "live"]
    assert names(tmp_path / "live") == ["kept"]


def test_a_write_that_runs_out_of_room_says_so_and_leaves_the_earlier_file(tmp_path):
    resource = pytest.importorskip("resource")
    (file := tmp_path / "scores.parquet").write_text("earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(InputError, match=r"scores\.parquet: File too large"):
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
            write_table(pl.select(pl.int_range(100_000).hash()), file)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (names(tmp_path), file.read_text()) == (["scores.parquet"], "earlier")


@pytest.mark.parametrize(("free", "raised"), [(0, InputError), (1 << 30, RuntimeError)])
def test_a_librarys_obscure_error_is_put_down_to_the_disk_only_if_that_is_full(tmp_path, monkeypatch, free, raised):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free))
    with pytest.raises(raised), new_folder(tmp_path / "out"):
        raise RuntimeError("transport error")


def test_a_terminated_command_deletes_its_draft(tmp_path):
    terminated = (
        "import signal, wardlight.cli, wardlight.commands.simulate as command;"
        "command.simulate_hospital = lambda *_, **__: signal.raise_signal(signal.SIGTERM); wardlight.cli.main()"
    )
    ended = subprocess.run([sys.executable, "-c", terminated, "simulate", "--to", tmp_path / "out"])
    assert (ended.returncode, names(tmp_path)) == (143, [])


def test_a_formula_stays_text_in_a_csv(tmp_path):
    write_csv(pl.DataFrame({"id": ["=1+1", "@x", "-7", "a", None], "effect": -1.5}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().split()[1:] == [f"{id},-1.5" for id in ("'=1+1", "'@x", "-7", "a", "")]
