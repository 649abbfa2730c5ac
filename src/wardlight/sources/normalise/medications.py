"""Which rows of a medication table are doses, which are orders, and which were never given."""

from collections.abc import Iterator
from datetime import timedelta

import polars as pl

from wardlight.clinical.drugs import route_in_name, systemic
from wardlight.clinical.vocabulary import each
from wardlight.record import TABLES, TIME
from wardlight.record.days import end_of_day
from wardlight.sources.cells import text
from wardlight.sources.normalise.care import intervals
from wardlight.sources.normalise.context import Context

_LONGEST_DOSE = timedelta(days=1)
LONGEST_INFUSION = timedelta(hours=5)
_KIND = pl.col("kind").fill_null(
    pl.when(pl.col("end").is_null() & pl.col("frequency").is_null()).then(pl.lit("dose")).otherwise(pl.lit("order"))
)

# What each status makes of a row of each shape. docs/record.md has the same table.
# fmt: off
_SHAPES =         "dose",      "chart line", "order",     "endless order"
_KINDS = {
    "given":     ("dose",      "dose",       "order",     "order"),
    "active":    ("dose",      "dose",       "order",     "order"),
    "planned":   ("not_given", "not_given",  "order",     "order"),
    "held":      ("not_given", "not_given",  "order",     "order"),
    "stopped":   ("not_given", "not_given",  "order",     "dose"),
    "ended":     ("dose",      "not_given",  "order",     "dose"),
    "completed": ("dose",      "dose",       "order",     "dose"),
    "not_given": ("not_given", "not_given",  "not_given", "not_given"),
}
# fmt: on
_HALTED = ["held", "stopped", "ended", "completed"]


class Medications:
    """An inpatient's halted order may still show its planned end. Only the export time tells, so it waits for that."""

    def __init__(self) -> None:
        self._halted: list[pl.DataFrame] = []

    def read(self, rows: pl.DataFrame, context: Context) -> pl.DataFrame:
        rows = _medications(rows, context)
        if "status" not in context.given:
            return rows
        halted = pl.col("status").is_in(_HALTED) & (pl.col("kind") == "order") & context.may_be_inpatient
        self._halted.append(rows.filter(halted).select(*TABLES["medications"], "discharged"))
        return rows.remove(halted)

    def halted(self, context: Context) -> Iterator[pl.DataFrame]:
        """The orders that `read` kept back, none running at the export. Call it after the last table."""
        if not self._halted:
            return
        now, end = pl.lit(context.export_time(), TIME), pl.col("end")
        would_run = (pl.min_horizontal(end, "discharged") > now).fill_null(True)
        # Any other end is a plan, and the order may have been halted on its first day.
        ended_today = pl.when(end == end_of_day(now)).then(pl.max_horizontal("start", now - timedelta(seconds=1)))
        orders = pl.concat(self._halted).with_columns(
            end=pl.when(would_run).then(ended_today).otherwise(end),
            kind=pl.when(would_run, ended_today.is_null()).then(pl.lit("dose")).otherwise("kind"),
        )
        if count := len(orders.filter(systemic(), kind="dose")):
            context.ledger.warn(
                f"Inpatients' antibacterial orders that were halted but do not say when: {count:,}. Each counts as one "
                "dose, so their courses look too short. Export the time of the stop as their end."
            )
        yield orders


def _medications(rows: pl.DataFrame, context: Context) -> pl.DataFrame:
    rows = intervals(rows, context)
    rows = context.require(context.names.drugs("medications", rows), "drug")
    rows = context.names.translate("medications", rows, "route", "route")
    rows = context.names.translate("medications", rows, "kind", "medication_kind")
    rows = context.drop(rows, {"not given": pl.col("kind") == "not_given"})
    rows = rows.with_columns(
        *(text(rows[column]) for column in ("dose", "frequency", "indication")),
        route=rows["route"].fill_null(each(rows["written_drug"].set(rows["route"].is_not_null(), None), route_in_name)),
    )
    rows = _by_status(rows, context) if "status" in context.given else rows.with_columns(kind=_KIND, certain=True)
    # An order's end is so often a plan that it never counts towards the export time.
    starts = rows.select("start", "kind", "certain")
    context.stated(starts.filter("certain", kind="dose"), "start")
    context.stated(starts.filter(kind="order"), "start", plannable=True)
    return rows


def _by_status(rows: pl.DataFrame, context: Context) -> pl.DataFrame:
    """The rows that were given, with their `kind`. A drug chart's row is `certain` only if it says so."""
    rows = context.names.translate("medications", rows, "status", "medication_status")
    if context.ledger.has_unmapped("medication_status"):
        context.ledger.warn(
            "Medications of an unknown status count as given or running. `wardlight check` lists the words."
        )
    status, given = pl.col("status"), pl.col("status").eq_missing("given")
    brief = (pl.col("end") - pl.col("start") <= _LONGEST_DOSE).fill_null(True)
    is_chart = given.sum() > (brief & status.is_in(["active", "ended", "completed"]).fill_null(True)).sum()
    ran = status.eq_missing("active") | ((status == "ended") & (pl.col("end") > pl.col("start"))).fill_null(False)
    # A drug chart repeats the order's frequency on each dose, and may time its infusion.
    shape = (
        pl.when(pl.col("kind").is_null(), brief, given | (is_chart & ~ran))
        .then(pl.lit("chart line"))
        .when(_KIND == "order", pl.col("end").is_null())
        .then(pl.lit("endless order"))
        .otherwise(_KIND)
    )
    table = {f"{s} {shape}": kind for s, kinds in _KINDS.items() for shape, kind in zip(_SHAPES, kinds, strict=True)}
    rows = rows.with_columns(shape=shape, is_chart=is_chart).with_columns(
        kind=pl.format("{} {}", status.fill_null("active"), "shape").replace_strict(table),
        certain=~pl.col("is_chart") | given | status.eq_missing("completed"),
    )
    if rows.filter(shape="endless order", kind="dose").height:
        context.ledger.note("Medications that have ended but have no end count as one dose. Give orders their end.")
    last_given = pl.when(given).then("start").forward_fill().over("admission_id", "drug", order_by="start")
    ends_infusion = pl.col("is_chart") & (status == "completed") & (pl.col("start") - last_given <= LONGEST_INFUSION)
    kind = pl.col("kind")
    return context.drop(rows, {"not given": (kind == "not_given") | ((kind == "dose") & ends_infusion)})
