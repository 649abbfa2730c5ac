import os
import subprocess
import sys
from pathlib import Path

import pytest

import wardlight
from wardlight.commands.resuming import resumable
from wardlight.outputs import locked

KILLED_AT_A_STUDY = """
import os, signal, sys, wardlight
from wardlight.commands import train

def write_report(path, findings, about, write=train.write_report):
    write(path, findings, about)
    if about["study"] == "cdiff":
        os.kill(os.getpid(), signal.SIGKILL)

train.write_report = write_report
wardlight.run(*sys.argv[1:])
"""


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("resume") / "source"
    wardlight.simulate(folder, admissions=250, seed=2)
    for table in ("medications", "susceptibilities"):  # two studies fewer
        (folder / f"{table}.csv").unlink()
    return folder


def written(folder):
    return {str(path.relative_to(folder)): path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def test_a_killed_run_goes_on_from_its_finished_steps(source, tmp_path):
    out = tmp_path / "out"
    assert subprocess.run([sys.executable, "-c", KILLED_AT_A_STUDY, source, out]).returncode == -9
    assert sorted(path.name for path in out.glob("[!.]*")) == ["bacteremia", "record"]
    finished = {name: time for name, time in written(out).items() if name.startswith(("record/", "bacteremia/"))}

    with pytest.raises(wardlight.InputError, match="its seed has changed"):
        wardlight.run(source, out, seed=1)
    before = (source / "patients.csv").stat()
    os.utime(source / "patients.csv")
    with pytest.raises(wardlight.InputError, match="its source has changed"):
        wardlight.run(source, out)
    os.utime(source / "patients.csv", ns=(before.st_atime_ns, before.st_mtime_ns))
    (source / "nohup.out").touch()
    with locked(out), pytest.raises(wardlight.InputError, match="Another command is writing"):
        wardlight.run(source, out)

    resumed = wardlight.run(source, out)
    (source / "nohup.out").unlink()
    unbroken = wardlight.run(source, tmp_path / "unbroken")
    assert finished.items() <= written(out).items()
    assert written(out).keys() == written(tmp_path / "unbroken").keys()
    assert {"bacteremia", "cdiff"} <= resumed.runs.keys()
    assert [run.metrics for run in resumed.runs.values()] == [run.metrics for run in unbroken.runs.values()]
    with pytest.raises(wardlight.InputError, match="already exists"):
        wardlight.run(source, out)


def test_a_run_that_finishes_no_step_leaves_nothing(tmp_path):
    (tmp_path / "source").mkdir()
    with pytest.raises(wardlight.InputError):
        wardlight.run(tmp_path / "source", tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["source"]


def test_a_change_behind_a_linked_folder_is_noticed(tmp_path, monkeypatch):
    for name in ("source", "elsewhere", "out"):
        (tmp_path / name).mkdir()
    (tmp_path / "source" / "hosp").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere" / "loop").symlink_to(tmp_path / "source")
    (tmp_path / "elsewhere" / "patients.csv").write_text("a")
    monkeypatch.chdir(tmp_path / "out")
    here, inputs = Path(), {"source": tmp_path / "source"}
    with pytest.raises(KeyboardInterrupt), resumable(here, inputs, 0):
        (here / "record").mkdir()
        raise KeyboardInterrupt
    (tmp_path / "elsewhere" / "patients.csv").write_text("ab")
    with pytest.raises(wardlight.InputError, match="its source has changed"), resumable(here, inputs, 0):
        pass
