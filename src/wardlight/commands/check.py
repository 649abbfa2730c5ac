"""`wardlight check`: what a record holds, what its import lost, and which studies it supports."""

import textwrap
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from wardlight.errors import InputError
from wardlight.outputs import given_path, new_file
from wardlight.record import Record, open_record
from wardlight.sources.quality import Quality
from wardlight.studies import STUDIES, find_study

NAMES_SHOWN = 15
ADMISSIONS_TRIED = 2000
# What an import does with a name that it does not know, by kind, the most consequential first.
FATES = {
    "antibiotic": "counted as an unidentified antibacterial",
    "unit": "rows dropped",
    "route": "left empty, so the drug counts as systemic",
    "medication_status": "taken as given, or as running",
    "level": "taken as a ward",
    "organism": "kept as written, and taken as a pathogen",
    "specimen": "taken as other",
    "result": "rows dropped",
    "care_limit": "rows dropped",
    "measurement": "kept under that name, unconverted",
    "drug": "kept under that name, and not counted as an antibiotic",
}


@dataclass(frozen=True, repr=False)
class Check(Quality):
    """Frames that describe a record: coverage, dropped, unmapped, studies, suspects, distributions, by_month and
    by_unit. `str()` is a summary."""

    @cached_property
    def dropped(self) -> pl.DataFrame:
        schema = {"table": pl.String, "reason": pl.String, "rows": pl.Int64}
        return pl.DataFrame([dict(drop) for drop in self.record.manifest.dropped], schema=schema)

    @cached_property
    def unmapped(self) -> pl.DataFrame:
        schema = {"kind": pl.String, "name": pl.String, "rows": pl.Int64}
        names = pl.DataFrame([dict(name) for name in self.record.manifest.unmapped], schema=schema)
        urgency = pl.col("kind").replace_strict({kind: i for i, kind in enumerate(FATES)}, default=len(FATES))
        names = names.sort(urgency, "kind", maintain_order=True)
        return names.with_columns(fate=pl.col("kind").replace_strict(FATES, default=None, return_dtype=pl.String))

    @cached_property
    def studies(self) -> pl.DataFrame:
        """Each study, and why it cannot be trained: null where it can."""
        # A cohort that some patients fill is not empty, which spares building it from a large record.
        # Labels are different: any one of them can be the obstacle.
        some = self.record.narrowed(self._admissions["admission_id"].head(ADMISSIONS_TRIED))
        tried = [self.record] if some is self.record or self.record.has("labels") else [some, self.record]
        obstacles = [(name, _obstacle(name, tried)) for name in STUDIES]
        return pl.DataFrame(obstacles, schema={"study": pl.String, "obstacle": pl.String}, orient="row")

    def __str__(self) -> str:
        manifest = self.record.manifest
        sections = {
            "Tables": [
                f"{table:<17}not recorded"
                if rows is None
                else f"{table:<17}{rows:>12,} rows, in {share:.0%} of admissions"
                for table, rows, share in self.coverage.rows()
            ],
            "Ends early": manifest.silences,
            "Dropped rows": [f"{table:<17}{rows:>12,} {reason}" for table, reason, rows in self.dropped.rows()],
            **self._unmapped_sections(),
            "Suspected unit errors": [f"{name}: {why}" for name, why in self.suspects.rows()],
            "Assumptions": [textwrap.fill(note, 110, subsequent_indent="    ") for note in manifest.notes],
            "Studies": [f"{name:<17}{f'cannot run: {why}' if why else 'can run'}" for name, why in self.studies.rows()],
        }
        lines = [f"{manifest}{' Simulated data.' if manifest.simulated else ''}"]
        for title, entries in sections.items():
            lines += ["", title, *(f"  {entry}" for entry in entries)] if entries else []
        # Names come from the hospital's files, and must not steer the terminal.
        return "".join(c if c.isprintable() or c == "\n" else "?" for c in "\n".join(lines))

    __repr__ = __str__

    def _unmapped_sections(self) -> dict[str, list[str]]:
        sections = {}
        for (kind, fate), names in self.unmapped.partition_by("kind", "fate", as_dict=True).items():
            shown = names if kind == "antibiotic" else names.head(NAMES_SHOWN)
            entries = [f"{rows:>9,} {name}" for name, rows in shown.select("name", "rows").rows()]
            if more := len(names) - len(shown):
                entries.append(f"and {more:,} more, all in manifest.json")
            sections[f"Unmapped {kind} names" + (f" ({fate})" if fate else "")] = entries
        return sections


def _obstacle(study: str, records: list[Record]) -> str | None:
    """The obstacle in the last of `records`, unless an earlier one has none."""
    for record in records:
        if (obstacle := find_study(study).obstacle(record)) is None:
            break
    return obstacle


def check(record: Record | Path | str, to: Path | str | None = None) -> Check:
    """Describe a record. With `to`, also write a data-quality page there, as one offline HTML file."""
    if to is not None and given_path(to).suffix.lower() != ".html":
        raise InputError(f"{to} would be a web page. End its name in .html.")
    found = Check(open_record(record))
    if to is not None:
        from wardlight.report.render import write_page

        with new_file(given_path(to)) as draft:
            write_page(draft, "check.html", check=found, manifest=found.record.manifest)
    return found
