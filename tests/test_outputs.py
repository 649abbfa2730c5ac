"""Outputs appear whole, have one writer, and leave no draft behind."""

import subprocess
import sys

import polars as pl
import pytest

from wardlight import InputError
from wardlight.outputs import locked, new_file, new_folder, write_csv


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


def test_a_formula_stays_text_in_a_csv(tmp_path):
    write_csv(pl.DataFrame({"id": ["=1+1", "@x", "-7", "a", None], "effect": -1.5}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().split()[1:] == [f"{id},-1.5" for id in ("'=1+1", "'@x", "-7", "a", "")]
