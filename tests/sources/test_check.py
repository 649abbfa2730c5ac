import subprocess
import sys

import pytest
from exports import CLEAN, imported

import wardlight
from wardlight.studies import STUDIES, find_study


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("check")
    mislabelled = "a1,2024-03-02 08:00:00,,Bilirubin,17,mg/dL\n" * 20 + "a1,2024-03-02 08:00:00,,HR,999,bpm\n"
    orders = "a1,<script>Zorbacillin,IV,2024-03-02 08:00:00,,\n"
    imported(folder, measurements=CLEAN["measurements"] + mislabelled, medications=CLEAN["medications"] + orders)
    return folder


def test_coverage_by_table_month_and_unit(folder):
    found = wardlight.check(folder / "record")
    coverage = {table: (rows, share) for table, rows, share in found.coverage.rows()}
    assert coverage["stays"] == (2, 2 / 3)
    assert coverage["susceptibilities"] == (2, 1 / 3)
    assert coverage["ventilation"] == (None, None)
    assert found.by_month.select("month", "admissions", "diagnoses").rows() == [("2024-03", 3, 2 / 3)]
    assert found.by_unit.select("unit", "stays", "cultures").rows() == [("5 West", 1, 1.0), ("Réa 1", 1, 1.0)]


def test_the_summary_names_losses_suspects_and_obstacles(folder):
    summary = str(wardlight.check(folder / "record"))
    for fact in ("1 implausible heart_rate", "Zorbacillin", "bilirubin: its median of 17", "no ventilation table"):
        assert fact in summary


def test_the_page_keeps_names_as_text_and_shows_no_id(folder):
    wardlight.check(folder / "record", folder / "quality.html")
    page = (folder / "quality.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;Zorbacillin" in page
    assert "<script>Zorbacillin" not in page
    assert ">a1<" not in page


def test_checking_loads_no_modelling_library(folder):
    script = "import sys, wardlight; str(wardlight.check(sys.argv[1])); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script, folder / "record"], check=True, capture_output=True, text=True
    )
    assert not {"torch", "xgboost", "sklearn", "matplotlib"} & set(loaded.stdout.split())


@pytest.mark.parametrize("tried", [1, 100])
def test_trying_a_few_admissions_first_changes_no_verdict(mimic_iv, monkeypatch, tried):
    monkeypatch.setattr("wardlight.commands.check.ADMISSIONS_TRIED", tried)
    expected = [(name, find_study(name).obstacle(mimic_iv)) for name in STUDIES]
    assert wardlight.check(mimic_iv).studies.rows() == expected
