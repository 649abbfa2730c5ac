"""What a course treats, and the conditions that forbid a short one, as known at each row (admission_id, time)."""

from datetime import timedelta

import polars as pl

from wardlight.clinical.codes import coded
from wardlight.clinical.courses import COURSE_GAP, exposures, running
from wardlight.clinical.drugs import DRUGS, systemic
from wardlight.clinical.infections import blood_isolates
from wardlight.clinical.measurements import UNIT_OF
from wardlight.clinical.organisms import FUNGI, ORGANISMS
from wardlight.clinical.spells import FOREVER
from wardlight.record import Record
from wardlight.record.stream import latest

INFECTIONS = ("bacteremia", "pneumonia", "uti", "other")

# For each condition: the words of an indication, the code group, and for how many days after discharge a code counts.
_EVIDENCE: dict[str, tuple[str, str | None, int]] = {
    "bacteremia": (r"bacter[a]?emi|septic[a]?emi|blood ?stream|\b(cla|cr)?bsi\b", "bacteremia", 30),
    "pneumonia": (r"pneumoni[at]\b|\b(cap|hap|vap|hcap|pna|lrti)\b|respiratory|chest inf", "pneumonia", 30),
    "uti": (r"\b(ca)?uti\b|urinary|urosepsis|pyelo|\bcystitis", "urinary_infection", 30),
    "S. aureus bacteremia": (r"\bsab\b|(aureus|m[rs]sa).*(bacter[a]?emi|blood|bsi)", None, 0),
    "candidemia": (r"candid[a]?emi|fung[a]?emi|invasive candid", None, 0),
    "endocarditis": (r"endocard", "endocarditis", 42),
    "bone infection": (r"osteomyel|dis[ck]itis|septic arthritis|\bbone\b|joint|\bpji\b", "bone_infection", 42),
    "brain infection": (
        r"mening|encephalit|ventriculitis|\bcns\b|(brain|cerebral|epidural) abs",
        "brain_infection",
        42,
    ),
    "neutropenia": (r"neutropa?eni", "neutropenia", 14),
}
NEUTROPENIA = 0.5  # 10^9/L
_BEFORE_COURSE = timedelta(days=3)  # how long before the first dose a culture may have prompted it
_PRESSOR_RATES = [rate for drug in DRUGS.filter(group="vasopressor")["drug"] if (rate := f"{drug}_rate") in UNIT_OF]
_BLOODSTREAM_COURSE = timedelta(days=42)


def infection(record: Record, rows: pl.DataFrame, given: pl.DataFrame) -> pl.Series:
    """One of `INFECTIONS` for each of `rows`, which also have `course_start`.

    Proven bacteremia comes first, then the course's indication, then a pathogen grown from the site, then the codes
    of an admission that ended in the last 30 days.
    """
    sites = INFECTIONS[:-1]
    since = rows["course_start"] - _BEFORE_COURSE
    pathogens = ORGANISMS.filter(~pl.col("group").is_in(FUNGI), role="pathogen")["organism"].implode()
    grown = record.known("cultures", rows, where=pl.col("organism").is_in(pathogens) & (pl.col("test") == "culture"))

    def in_course(facts: pl.LazyFrame, where: pl.Expr) -> pl.Series:
        return _any(facts.filter(where, pl.col("time") >= pl.lit(since).gather(pl.col("row"))), rows)

    so_far = _course_so_far(rows, given)
    stated, earlier = _stated(rows, so_far, sites), _coded_earlier(record, rows, sites)
    evidence = [
        ("bacteremia", in_course(_proven_in_blood(record, rows), ~pl.col("fungal"))),
        *stated.items(),
        ("pneumonia", in_course(grown, pl.col("specimen") == "respiratory")),
        ("uti", in_course(grown, pl.col("specimen") == "urine")),
        *earlier.items(),
    ]
    named = (pl.when(pl.lit(found)).then(pl.lit(site)) for site, found in evidence)
    return pl.select(infection=pl.coalesce(*named, pl.lit("other"))).to_series()


def cautions(record: Record, rows: pl.DataFrame, given: pl.DataFrame) -> pl.DataFrame:
    """A column for each condition in which stopping early is known to be unsafe. Null where it cannot be checked."""
    conditions = tuple(name for name in _EVIDENCE if name not in INFECTIONS)
    so_far = _course_so_far(rows, given)
    stated, earlier = _stated(rows, so_far, conditions), _coded_earlier(record, rows, conditions)
    blood = (
        _proven_in_blood(record, rows).filter(pl.col("time") >= pl.col("now") - _BLOODSTREAM_COURSE).collect().lazy()
    )
    count, cells, share = latest(record, rows, ["neutrophil_count", "wbc", "neutrophils"])
    neutrophils = pl.select(pl.min_horizontal(count, cells * share / 100, cells)).to_series()
    in_csf = record.known("cultures", rows, where=(pl.col("specimen") == "csf") & pl.col("organism").is_not_null())
    measured = {
        "S. aureus bacteremia": _any(blood.filter(organism="Staphylococcus aureus"), rows),
        "candidemia": _any(blood.filter("fungal"), rows),
        "brain infection": _any(in_csf, rows),
        "neutropenia": (neutrophils < NEUTROPENIA).fill_null(False) | _neutropenic_prophylaxis(rows, given),
    }
    # Without an indication, the absence of a deep infection is not known.
    has_indication = _any(so_far.filter(pl.col("indication").is_not_null()), rows)
    checkable = {"neutropenia": neutrophils.is_not_null()}
    checkable |= dict.fromkeys(
        ("S. aureus bacteremia", "candidemia"), pl.repeat(record.has("cultures"), rows.height, eager=True)
    )
    columns = []
    for name in conditions:
        found = stated[name] | earlier.get(name, False) | measured.get(name, False)
        columns.append(pl.when(pl.lit(found | checkable.get(name, has_indication))).then(pl.lit(found)).alias(name))
    on_pressors = _any(running(exposures(record, systemic("vasopressor")).pipe(_as_infusions), rows), rows)
    rates = latest(record, rows, _PRESSOR_RATES, hours=24)  # a chart may lack the closing zero
    on_pressors |= rates.select(pl.any_horizontal(pl.all() > 0).fill_null(False)).to_series()
    return pl.select(*columns, on_pressors.alias("running vasopressors"))


def _as_infusions(pressors: pl.DataFrame) -> pl.DataFrame:
    """A charted vasopressor acts for minutes, so a dose covers only the hours until the next charting is due."""
    return pressors.with_columns(
        until=pl.when(kind="dose").then(pl.col("start") + timedelta(hours=4)).otherwise("until")
    )


def _course_so_far(rows: pl.DataFrame, given: pl.DataFrame) -> pl.LazyFrame:
    indications = given.lazy().group_by("admission_id", "course_start", "indication").agg(pl.col("start").min())
    moments = rows.lazy().select("admission_id", "course_start", now="time").with_row_index("row")
    so_far = moments.join(indications, on=["admission_id", "course_start"]).filter(pl.col("start") <= pl.col("now"))
    return so_far.collect().lazy()  # read once for each condition


def _neutropenic_prophylaxis(rows: pl.DataFrame, given: pl.DataFrame) -> pl.Series:
    """Whether it ran up to the course or beside it. Prophylaxis that names any other caution is to prevent it."""
    because = given.lazy().filter("prophylaxis", _states("neutropenia"))
    moments = rows.lazy().select("admission_id", began="course_start", now="time").with_row_index("row")
    led_up = pl.col("until").fill_null(FOREVER) + COURSE_GAP >= pl.col("began")
    return _any(moments.join(because, on="admission_id").filter(pl.col("start") <= pl.col("now"), led_up), rows)


def _states(condition: str) -> pl.Expr:
    return pl.col("indication").str.contains(f"(?i){_EVIDENCE[condition][0]}")


def _stated(rows: pl.DataFrame, so_far: pl.LazyFrame, conditions: tuple[str, ...]) -> dict[str, pl.Series]:
    return {name: _any(so_far.filter(_states(name)), rows) for name in conditions}


def _coded_earlier(record: Record, rows: pl.DataFrame, conditions: tuple[str, ...]) -> dict[str, pl.Series]:
    found = {}
    for name in conditions:
        _, group, days = _EVIDENCE[name]
        if group:
            codes = record.known("diagnoses", rows, where=coded(group), history=True)
            found[name] = _any(codes.filter(pl.col("known_at") >= pl.col("now") - timedelta(days=days)), rows)
    return found


def _proven_in_blood(record: Record, rows: pl.DataFrame) -> pl.LazyFrame:
    patients = record.table("admissions").select("admission_id", "patient_id")
    return (
        rows.lazy()
        .select("admission_id", now="time")
        .with_row_index("row")
        .join(patients, on="admission_id")
        .join(blood_isolates(record).lazy(), on="patient_id")
        .filter(pl.col("proven_at") <= pl.col("now"))
    )


def _any(facts: pl.LazyFrame, rows: pl.DataFrame) -> pl.Series:
    """For each row, whether it has any of `facts`."""
    return pl.int_range(rows.height, dtype=pl.UInt32, eager=True).is_in(facts.select("row").collect()["row"].implode())
