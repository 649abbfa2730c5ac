"""A record as a MEDS dataset.

Each event stands at the time when it became known and holds only what was known then, so that a MEDS model cannot see
the future either. A fact that unfolds is two events: a start and an end, or a draw and its result.
"""

import hashlib
import io
import json
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

import polars as pl

from wardlight.clinical.drugs import DRUGS
from wardlight.progress import track
from wardlight.record import TABLES, Record
from wardlight.record.tables import TEXT, TIME
from wardlight.sources.standards.meds.own import EXTRAS, KEY, RENAMED, UNFINISHED, About

MEDS_VERSION = "0.4.1"
FACTS_PER_SHARD = 500_000

_CORE = {"subject_id": pl.Int64(), "time": TIME, "code": TEXT, "numeric_value": pl.Float32()}
_SPLITS = ["train"] * 8 + ["tuning", "held_out"]


def _code(prefix: str, *parts: str | pl.Expr) -> pl.Expr:
    cells = (pl.col(part) if isinstance(part, str) else part for part in parts)
    return pl.concat_str(pl.lit(prefix), *(cell.fill_null("UNK") for cell in cells), separator="//")


def _by_level(icu: str, other: str) -> pl.Expr:
    return pl.when(level="icu").then(_code(icu, "unit")).otherwise(_code(other, "unit"))


_ICD = (pl.col("system").str.to_uppercase(), "code")
_GROWTH = pl.coalesce("organism", pl.col("status").replace("final", "no growth"))
_STARTED = pl.when(kind="dose").then(_code("MEDICATION", "drug")).otherwise(_code("MEDICATION//START", "drug"))
# Each table's first event, where it has two: its time, its code and the columns that are known by then.
_OPENING = {
    "admissions": ("start", _code("HOSPITAL_ADMISSION", "kind"), ()),
    "stays": ("start", _by_level("ICU_ADMISSION", "TRANSFER_TO"), ("unit", "level", "bed")),
    "medications": ("start", _STARTED, ("route", "dose", "frequency", "indication")),
    "cultures": ("time", _code("CULTURE", "specimen"), ("culture_id",)),
    "ventilation": ("start", _code("VENTILATION//START"), ()),
}
# The time and code of the event that completes a fact.
_CLOSING = {
    "admissions": ("end", _code("HOSPITAL_DISCHARGE")),
    "stays": ("end", _by_level("ICU_DISCHARGE", "TRANSFER_FROM")),
    "measurements": ("known_at", _code("LAB", "name", "unit")),
    "medications": ("end", _code("MEDICATION//STOP", "drug")),
    "cultures": ("known_at", _code("CULTURE_RESULT", "specimen", _GROWTH)),
    "susceptibilities": ("known_at", _code("SUSCEPTIBILITY", "organism", "drug", "result")),
    "ventilation": ("end", _code("VENTILATION//END")),
    "diagnoses": ("known_at", _code("DIAGNOSIS", *_ICD)),
    "procedures": ("known_at", _code("PROCEDURE", *_ICD)),
    "care_limits": ("time", _code("CARE_LIMIT", "kind")),
}
_INSTANT = (pl.col("kind") == "dose") & pl.col("end").is_null()  # a medication that is one event


def subjects(record: Record) -> pl.DataFrame:
    """Each patient_id with its subject_id: the same number if it is one, and otherwise a hash, so that it is stable."""

    def number(patient: str) -> int:
        is_number = patient.isascii() and patient.isdecimal() and len(patient) < 19 and patient == str(int(patient))
        return int(patient) if is_number else _hashed(patient)

    ids = record.table("patients").select("patient_id").collect()
    return ids.with_columns(subject_id=pl.Series([number(patient) for patient in ids["patient_id"]], dtype=pl.Int64))


def _hashed(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]) >> 1


def write_dataset(record: Record, folder: Path) -> None:
    people = subjects(record).sort("subject_id")
    splits = [_SPLITS[_hashed(f"split {patient}") % len(_SPLITS)] for patient in people["patient_id"]]
    people = people.with_columns(split=pl.Series(splits))
    size = max(1, FACTS_PER_SHARD * len(people) // max(sum(record.manifest.rows.values()), 1))
    parts = [
        (folder / "data" / str(split) / f"{number}.parquet", some)
        for (split,), members in _as_stored(record, people).group_by("split", maintain_order=True)
        for number, some in enumerate(members.iter_slices(size))
    ]
    codes = pl.Series("code", dtype=TEXT)
    for path, some in track(parts, "Writing events"):
        path.parent.mkdir(parents=True, exist_ok=True)
        events = pl.concat(_events(record, some), how="diagonal").sort("subject_id", "time", maintain_order=True)
        shard = events.match_to_schema(_CORE | EXTRAS, missing_columns="insert").collect()
        _write(shard, path)
        codes = codes.append(shard["code"].unique()).unique()

    (folder / UNFINISHED).mkdir(parents=True)
    for table, facts in record.tables.items():
        facts.filter(~_is_complete(table)).sink_parquet(folder / UNFINISHED / f"{table}.parquet")
    _write(people.select("subject_id", "split"), folder / "metadata" / "subject_splits.parquet")
    _write(_described(codes), folder / "metadata" / "codes.parquet")
    about = {
        "dataset_name": f"{'Simulated ' if record.manifest.simulated else ''}Wardlight record",
        "dataset_version": record.manifest.fingerprint[:12],
        "etl_name": "wardlight",
        "etl_version": version("wardlight"),
        "meds_version": MEDS_VERSION,
        "other_extension_columns": list(EXTRAS),
        KEY: About.model_validate(record.manifest.model_dump()).model_dump(mode="json"),
    }
    (folder / "metadata" / "dataset.json").write_text(json.dumps(about, indent=2), encoding="utf-8")


def _as_stored(record: Record, people: pl.DataFrame) -> pl.DataFrame:
    """In the order of their measurements on disk, so that a shard need not read the whole table."""
    if not (locator := record.locator("measurements")):
        return people
    owners = record.table("admissions").select("admission_id", "patient_id").collect()
    places = locator.blocks.join(owners, on="admission_id").group_by("patient_id").agg(pl.min("block"))
    return people.join(places, on="patient_id", how="left").sort("block", "subject_id").drop("block")


def _write(rows: pl.DataFrame, path: Path) -> None:
    """MEDS requires Arrow's `string`. Polars' footer would have readers take text as `large_string`, so it is muted."""
    rows.write_parquet(file := io.BytesIO(), row_group_size=1 << 16)
    body, _, rest = file.getvalue().rpartition(b"ARROW:schema")
    path.write_bytes(body + b"ARROW:unused" + rest)


def _is_complete(table: str) -> pl.Expr:
    """Whether an event has a whole row. Labels are no events, since features must not read them."""
    if table not in _CLOSING:
        return pl.lit(False)
    closed = pl.col(_CLOSING[table][0]).is_not_null()
    return closed | _INSTANT if table == "medications" else closed


def _events(record: Record, people: pl.DataFrame) -> Iterator[pl.LazyFrame]:
    ids = people.lazy().select("patient_id", "subject_id")
    patients = record.table("patients").join(ids, on="patient_id", maintain_order="left")
    yield patients.drop_nulls("sex").select("subject_id", time=pl.lit(None, TIME), code=_code("GENDER", "sex"))
    for time, reserved in (("birth_date", "MEDS_BIRTH"), ("death_time", "MEDS_DEATH")):
        yield patients.drop_nulls(time).select("subject_id", time=pl.col(time).cast(TIME), code=pl.lit(reserved))
    owners = {
        key: record.table(table).join(ids, on="patient_id").select(key, "subject_id").unique().collect()
        for key, table in (("admission_id", "admissions"), ("culture_id", "cultures"))
    }
    for table, (closed_at, code) in _CLOSING.items():
        key = "culture_id" if "culture_id" in TABLES[table] else "admission_id"
        if key == "admission_id":
            facts = record.of_admissions(table, owners[key][key])
        else:
            facts = record.table(table).filter(pl.col(key).is_in(owners[key][key].implode()))
        facts = facts.join(owners[key].lazy(), on=key, maintain_order="left")
        whole = [pl.lit(table).alias("table"), *(pl.col(name).alias(RENAMED.get(name, name)) for name in TABLES[table])]
        if table == "medications":
            yield facts.filter(_INSTANT).select("subject_id", *whole, time="start", code=_STARTED)
            facts = facts.filter(~_INSTANT)
        if table in _OPENING:
            time, opening, columns = _OPENING[table]
            opened = facts.select("subject_id", "admission_id", *columns, time=time, code=opening)
            # A draw must not tell how many isolates are to come.
            yield opened.unique(maintain_order=True) if table == "cultures" else opened
        value = pl.col("value") if table == "measurements" else pl.lit(None)
        closed = facts.drop_nulls(closed_at)
        yield closed.select("subject_id", *whole, time=closed_at, code=code, numeric_value=value.cast(pl.Float32))


def _described(codes: pl.Series) -> pl.DataFrame:
    """Every code, and the ATC code of a drug that has one. A measurement pools several LOINC codes, so it has none."""
    drug = pl.col("code").str.extract(r"^MEDICATION//(?:START//|STOP//)?(.*)")
    atc = pl.lit("ATC/") + drug.replace_strict(DRUGS["drug"], DRUGS["atc"], default=None)
    return (
        codes.sort()
        .to_frame()
        .with_columns(
            description=pl.col("code").str.replace_all("//UNK", "").str.replace_all("//", ", "),
            parent_codes=pl.concat_list(atc).list.drop_nulls(),
        )
    )
