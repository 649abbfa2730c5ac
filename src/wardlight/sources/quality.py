"""How complete and how believable an imported record is."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from wardlight.clinical.measurements import MEASUREMENTS
from wardlight.record import TABLES, Record
from wardlight.sources.normalise.measurements import USUAL_MEDIANS

SAMPLED_VALUES = 2_000_000
FEWEST_VALUES = 20  # for a median to mean anything
SUSPECT_SHARE = 0.05
SUSPECT_JUMP = 4
_DATED = {"measurements": "time", "medications": "start", "cultures": "time", "ventilation": "start"}
_QUANTILES = {"p01": 0.01, "p25": 0.25, "median": 0.5, "p75": 0.75, "p99": 0.99}


@dataclass(frozen=True)
class Quality:
    record: Record

    @cached_property
    def coverage(self) -> pl.DataFrame:
        """Each table's rows and the share of admissions that have any. Both are null where it is not recorded."""
        rows = self.record.manifest.rows
        shares = {table: len(ids) / max(len(self._admissions), 1) for table, ids in self._covered.items()}
        return pl.DataFrame(
            [(table, rows.get(table), shares.get(table)) for table in TABLES],
            schema={"table": pl.String, "rows": pl.Int64, "admissions": pl.Float64},
            orient="row",
        )

    @cached_property
    def by_month(self) -> pl.DataFrame:
        """Each month's new admissions, and the share of them with rows in each table. Empty for shifted dates."""
        admissions = self._admissions if self.record.manifest.real_dates else self._admissions.clear()
        shares = (
            pl.col("admission_id").is_in(ids.implode()).mean().alias(table)
            for table, ids in self._covered.items()
            if table not in ("patients", "admissions")
        )
        month = pl.col("start").dt.strftime("%Y-%m").alias("month")
        return admissions.group_by(month).agg(pl.len().alias("admissions"), *shares).sort("month")

    @cached_property
    def by_unit(self) -> pl.DataFrame:
        """Each unit's stays, and the share of them with a row of each table dated on one of their days."""
        stays = self.record.table("stays").with_row_index("stay").collect()
        days = (pl.col("start").dt.date(), pl.col("end").fill_null(self.record.export_time).dt.date())
        shares = []
        for table in filter(self.record.has, _DATED):
            dated = self.record.table(table).select("admission_id", day=pl.col(_DATED[table]).dt.date()).unique()
            served = stays.lazy().join(dated, on="admission_id").filter(pl.col("day").is_between(*days)).select("stay")
            shares.append(
                pl.col("stay").is_in(served.unique().collect(engine="streaming")["stay"].implode()).mean().alias(table)
            )
        units = stays.group_by("unit", "level").agg(pl.len().alias("stays"), *shares)
        return units.sort("stays", "unit", descending=[True, False])

    @cached_property
    def distributions(self) -> pl.DataFrame:
        """Each measurement's rows, and its quantiles in an even sample."""
        counts = self.record.table("measurements").group_by("name", "unit").len("rows").collect(engine="streaming")
        quantiles = self._sample.group_by("name", "unit").agg(
            pl.col("value").quantile(share).alias(name) for name, share in _QUANTILES.items()
        )
        found = counts.join(quantiles, on=["name", "unit"], how="left", nulls_equal=True)
        return found.sort("rows", "name", "unit", descending=[True, False, False])

    @cached_property
    def suspects(self) -> pl.DataFrame:
        """Measurements that may be in another unit than they claim, and why."""
        found = [*self._odd_medians(), *self._often_implausible(), *self._mixed_units(), *self._jumps()]
        return pl.DataFrame(sorted(found), schema={"name": pl.String, "why": pl.String}, orient="row")

    def _odd_medians(self) -> list[tuple[str, str]]:
        enough = self.distributions.filter(pl.col("rows") >= FEWEST_VALUES).drop_nulls("median")
        return [
            (name, f"its median of {median:g} is unusual for {unit}")
            for name, unit, median in enough.select("name", "unit", "median").rows()
            if name in USUAL_MEDIANS and not USUAL_MEDIANS[name][0] <= median <= USUAL_MEDIANS[name][1]
        ]

    def _often_implausible(self) -> list[tuple[str, str]]:
        kept = dict(self.distributions.select("name", "rows").rows())
        lost = {drop.reason: drop.rows for drop in self.record.manifest.dropped}
        shares = {
            name: (n := lost.get(f"implausible {name}", 0)) / max(n + kept.get(name, 0), 1)
            for name in MEASUREMENTS["name"]
        }
        return [
            (name, f"{share:.0%} of its values were implausible")
            for name, share in shares.items()
            if share > SUSPECT_SHARE
        ]

    def _mixed_units(self) -> list[tuple[str, str]]:
        units = self.distributions.group_by("name").agg(pl.col("unit").drop_nulls().str.to_lowercase().unique().sort())
        return [
            (name, f"it mixes {', '.join(each)}, which were not converted")
            for name, each in units.rows()
            if len(each) > 1
        ]

    def _jumps(self) -> list[tuple[str, str]]:
        if not self.record.manifest.real_dates:
            return []
        medians = (
            self._sample.filter(pl.col("name").is_in(list(USUAL_MEDIANS)))
            .group_by("name", pl.col("time").dt.truncate("1mo"))
            .agg(pl.col("value").median(), pl.len())
            .filter(pl.col("len") >= 5 * FEWEST_VALUES)
            .group_by("name")
            .agg(low=pl.col("value").min(), high=pl.col("value").max())
            .filter(pl.col("high") > SUSPECT_JUMP * pl.col("low"))
        )
        return [(name, f"its monthly median ranges from {low:g} to {high:g}") for name, low, high in medians.rows()]

    @cached_property
    def _admissions(self) -> pl.DataFrame:
        return self.record.table("admissions").collect()

    @cached_property
    def _covered(self) -> dict[str, pl.Series]:
        """For each recorded table, the admissions with a row in it."""
        tables = {name: self.record.table(name) for name in TABLES if self.record.has(name)}
        tables |= {name: locator.blocks.lazy() for name in tables if (locator := self.record.locator(name))}
        tables["patients"] = tables["admissions"]
        if "susceptibilities" in tables:
            tables["susceptibilities"] = self.record.table("cultures").join(
                tables["susceptibilities"], on="culture_id", how="semi"
            )
        return {
            name: rows.select("admission_id").drop_nulls().unique().collect(engine="streaming").to_series()
            for name, rows in tables.items()
        }

    @cached_property
    def _sample(self) -> pl.DataFrame:
        stride = self.record.manifest.rows.get("measurements", 0) // SAMPLED_VALUES + 1
        values = self.record.table("measurements").select("name", "unit", "time", "value").with_row_index()
        # A fixed stride could fall in step with a repeating panel of tests, and miss some of them.
        return values.filter(pl.col("index").hash() % stride == 0).collect(engine="streaming")
