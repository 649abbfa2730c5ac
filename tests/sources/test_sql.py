"""The mapping over a real PostgreSQL, started on loopback in a temporary folder."""

import os
import shutil
import socket
import subprocess
import tempfile
import tomllib
from datetime import datetime
from pathlib import Path

import psycopg
import pytest
from exports import contents, frames, imported

import wardlight
from wardlight import InputError
from wardlight.record import TABLES
from wardlight.sources.plain import database

MAPPING = """
time_zone = "Europe/Paris"

[tables.patients]
from = "registry.People"
columns.patient_id = "mrn"

[tables.medications]
query = "select * from orders where drug not like '%:test%' and start::date > '2000-01-01'"
"""


@pytest.fixture(scope="module")
def server():
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not initdb and not os.environ.get("CI"):
        pytest.skip("PostgreSQL is not installed")
    user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [Path(initdb).with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, capture_output=True)

        run("initdb", "--auth=trust", "--username=ward", "--no-sync", "--encoding=UTF8", "--no-locale")
        run("pg_ctl", "start", "-w", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {folder} -F")
        try:
            yield f"postgresql://ward:secret@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


@pytest.fixture(scope="module")
def url(server):
    with psycopg.connect(server) as connection:
        for table, rows in frames().items():
            types = {"Datetime": "timestamp", "Date": "date", "Float64": "numeric", "String": "text"}
            columns = ", ".join(f'"{name}" {types[type(TABLES[table][name]).__name__]}' for name in rows.columns)
            connection.execute(f"create table {table} ({columns})")
            connection.cursor().executemany(
                f"insert into {table} values ({', '.join(['%s'] * rows.width)})", rows.rows()
            )
        connection.execute("""
            create schema registry;
            alter table patients set schema registry;
            alter table registry.patients rename patient_id to mrn;
            alter table registry.patients rename to "People";
            alter table medications rename to orders;
            alter table stays alter start type timestamptz using start at time zone 'Europe/Paris';
            create sequence counter;
        """)
    return server


def mapping(folder, text=MAPPING):
    (folder / "mapping.toml").write_text(text)
    return folder / "mapping.toml"


def test_a_database_gives_the_record_of_the_same_files(url, tmp_path, monkeypatch):
    monkeypatch.setattr(database, "BATCH_ROWS", 2)
    record = wardlight.import_source(url, tmp_path / "from-database", mapping=mapping(tmp_path))
    assert contents(record) == contents(imported(tmp_path))
    assert "secret" not in record.manifest.model_dump_json()


def test_a_draft_keeps_the_mapping_and_lists_names(url, tmp_path):
    draft = wardlight.suggest_mapping(url, tmp_path / "draft.toml", mapping=mapping(tmp_path))
    fields = tomllib.loads(draft.read_text(encoding="utf-8"))
    assert fields["tables"]["medications"] == [tomllib.loads(MAPPING)["tables"]["medications"]]
    assert fields["names"] == {"measurement": {"suPAR": ""}}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("registry.People", "registry.nobody"), "does not exist"),
        (("select *", "select *, nextval('counter')"), "read-only"),
        (("registry.People", "registry.People; drop table stays"), "does not exist"),
    ],
)
def test_a_wrong_or_writing_mapping_is_refused(url, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        wardlight.import_source(url, tmp_path / "record", mapping=mapping(tmp_path, MAPPING.replace(*change)))


def test_a_failed_connection_does_not_show_the_password(url, tmp_path):
    with pytest.raises(InputError, match="Cannot connect") as refusal:
        wardlight.import_source(url + "_missing", tmp_path / "record")
    assert "secret" not in str(refusal.value)


def test_a_materialized_view_is_read_in_any_date_style_and_encoding(server, tmp_path):
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute("create database odd encoding 'SQL_ASCII' template template0")
        connection.execute("alter database odd set DateStyle = 'SQL, DMY'")
    with psycopg.connect(odd := server.removesuffix("postgres") + "odd") as connection:
        connection.execute("""
            create table patients as select 'p' patient_id, 'F' sex, date '1950-06-15' birth_date;
            create materialized view admissions as select 'a' admission_id, 'p' patient_id,
                timestamptz '2024-03-01 10:00+00' "start", timestamptz 'infinity' "end";
        """)
    record = wardlight.import_source(odd, tmp_path / "record", mapping=mapping(tmp_path, 'time_zone = "Europe/Paris"'))
    assert record.table("admissions").select("start", "end").collect().rows() == [(datetime(2024, 3, 1, 11), None)]


def test_a_mistyped_sqlite_file_is_not_made(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        wardlight.import_source(f"sqlite:///{tmp_path}/typo.db", tmp_path / "record")
    assert not list(tmp_path.iterdir())
