"""A messy export with local names, taken through the steps of docs/your-data.md."""

import tomllib
from datetime import datetime

import pytest
from exports import column, dropped, unmapped, write_export

import wardlight
from wardlight import InputError

MESSY = {
    "Encounters": """Encounter No;MRN;Gender;DOB;Admit Date;Admit Time;Discharged
7;01;F;03/04/1950;01/03/2024;10:00;05/03/2024 12:00
8;01;F;03/04/1950;08/03/2024;18:30;
""",
    "ADT moves": "ENC_ID;WARD;IN_DTTM;OUT_DTTM\n7;Birch;01/03/2024 12:00;04/03/2024 09:00\n",
    "lab_results": "ENC_ID;COLLECTED;TEST_NAME;RESULT;UNITS\n7;02/03/2024 06:00;S-KREA;88,4;uM/L\n",
    "pharmacy": "ENC_ID;MED_NAME;Route;Given\n"
    + "7;Zorbapenem;IV;02/03/2024 08:00\n"
    + '7;"Mix ""4,5""";IV;02/03/2024 08:00\n' * 2,
    "micro": """Accession;ENC_ID;Collected;Source;Organism;Antibiotic;Interpretation
m1;7;01/03/2024 11:00;Blood;ESCCOL;Meropenem;S
m1;7;01/03/2024 11:00;Blood;ESCCOL;Ampicillin;R
m2;7;02/03/2024 11:00;Urine;;;
""",
}
ANSWERS = {
    '"Birch"': "icu",
    '"S-KREA"': "creatinine",
    '"ESCCOL"': "Escherichia coli",
    '"Zorbapenem"': "meropenem",
    r'"Mix \"4,5\""': "piperacillin-tazobactam",
}


def answered(draft, answers):
    text = draft.read_text(encoding="utf-8").replace("# date_order", "date_order")
    for name, answer in answers.items():
        assert f'{name} = ""' in text
        text = text.replace(f'{name} = ""', f'{name} = "{answer}"')
    draft.write_text(text, encoding="utf-8")
    return draft


def test_from_a_draft_to_a_record(tmp_path):
    source = write_export(tmp_path / "export", MESSY)
    with pytest.raises(InputError, match="--suggest-mapping"):
        wardlight.import_source(source, tmp_path / "record")
    draft = wardlight.suggest_mapping(source, tmp_path / "first.toml")
    assert list(tomllib.loads(draft.read_text(encoding="utf-8"))["names"]["drug"]) == ['Mix "4,5"', "Zorbapenem"]
    assert '"Zorbapenem" = ""  # 1 row. LOOKS LIKE AN ANTIBIOTIC' in draft.read_text(encoding="utf-8")
    with pytest.raises(InputError, match="day and month are ambiguous"):
        wardlight.import_source(source, tmp_path / "record", mapping=draft)

    # Only once the test is known does its unit turn out not to be.
    second = wardlight.suggest_mapping(source, tmp_path / "second.toml", mapping=answered(draft, ANSWERS))
    record = wardlight.import_source(source, tmp_path / "record", mapping=answered(second, {'"uM/L"': "umol/L"}))
    assert column(record, "patients", "patient_id") == ["01"]
    assert column(record, "admissions", "start") == [datetime(2024, 3, 1, 10), datetime(2024, 3, 8, 18, 30)]
    assert column(record, "stays", "level") == ["icu"]
    assert column(record, "measurements", "value") == pytest.approx([1], rel=1e-3)
    assert column(record, "medications", "drug") == ["meropenem", *["piperacillin-tazobactam"] * 2]
    assert column(record, "cultures", "organism") == ["Escherichia coli", None]
    assert column(record, "susceptibilities", "result") == ["S", "R"]
    assert not unmapped(record)
    assert not dropped(record)


def test_another_mapping_leaves_simulated_data_simulated(tmp_path):
    source = write_export(tmp_path / "source", mapping="simulated = true\n")
    (tmp_path / "mine.toml").write_text("culture_lag_hours = 48\n")
    assert wardlight.import_source(source, tmp_path / "record", mapping=tmp_path / "mine.toml").manifest.simulated


def test_a_draft_never_replaces_a_file(tmp_path):
    source = write_export(tmp_path, mapping="simulated = true")
    with pytest.raises(InputError, match="already exists"):
        wardlight.suggest_mapping(source, source / "source.toml")


def test_a_draft_says_what_it_could_not_guess(tmp_path):
    source = write_export(tmp_path / "export", {"visits": "Visit ID,Wann\n1,2024-03-01\n", "Befunde": "a,b\n1,2\n"})
    text = wardlight.suggest_mapping(source, tmp_path / "draft.toml").read_text(encoding="utf-8")
    for hint in ('columns.start = ""  # NEEDED', 'from = ""  # NEEDED', 'Not used: ["Befunde.csv"]'):
        assert hint in text


def test_a_sheet_is_guessed_from_its_columns_where_its_name_says_nothing(tmp_path):
    sheets = {"extract 2": "Spell No,Item,Route,Order Start\n1,Zosyn,IV,2024-03-01\n", "dx": "Spell No,ICD10\n1,I10\n"}
    draft = wardlight.suggest_mapping(write_export(tmp_path / "export", sheets), tmp_path / "draft.toml")
    tables = tomllib.loads(draft.read_text(encoding="utf-8"))["tables"]
    assert tables["medications"][0]["columns"]["start"] == "Order Start"
    assert tables["diagnoses"][0]["constants"] == {"system": "icd10"}


def test_a_laboratory_lag_that_plain_tables_do_not_use_is_pointed_out(tmp_path, caplog):
    wardlight.import_source(
        write_export(tmp_path / "source", mapping="laboratory_lag_hours = 6\n"), tmp_path / "record"
    )
    assert "laboratory_lag_hours does not apply" in caplog.text
