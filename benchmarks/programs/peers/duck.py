"""DuckDB, with its defaults: every core, and most of the memory."""

import json
import math
from pathlib import Path

import duckdb

from programs import timed

MIMIC_TABLES = """
patients admissions transfers icustays diagnoses_icd procedures_icd microbiologyevents procedureevents outputevents
pharmacy prescriptions inputevents emar labevents chartevents poe poe_detail d_items d_labitems
"""


def load(source):
    """The tables of MIMIC-IV that Wardlight reads, into a database file."""
    with timed(), duckdb.connect("mimic.duckdb") as database:
        database.sql("set enable_progress_bar = false; set preserve_insertion_order = false")
        for table in MIMIC_TABLES.split():
            for path in Path(source).glob(f"*/{table}.csv.gz"):
                database.execute(f"create table {table} as from read_csv(?)", [str(path)])
    return "loads only: maps no names, converts no units, checks nothing"


def windows(record, task):
    """One range join on integer keys gives every window and statistic, and a join for each name makes it wide.

    Also tried, on 2,000 simulated admissions: running totals for the unbounded window took 1.1 times as long, RANGE
    frames by admission and name 1.5 times, a pivot by filtered aggregates 5 times, and frames over wide rows 10 times.
    """
    columns = json.loads(Path(task, "columns.json").read_text())
    names = list(dict.fromkeys(column["name"] for column in columns))
    measures = list(dict.fromkeys((column["statistic"], column["hours"]) for column in columns))

    def aggregate(number, statistic, hours):
        within = "" if math.isinf(hours) else f"filter (facts.t > moments.t - {hours * 3600})"
        return f"{statistic}(value) {within} as m{number}"

    def cell(column):
        value = f"n{names.index(column['name'])}.m{measures.index((column['statistic'], column['hours']))}"
        value = f"coalesce({value}, 0)" if column["statistic"] == "count" else value
        return f'{value}::float as "{column["column"]}"'

    query = f"""
        create table features as
        with asked as materialized (
            select file_row_number::int as position, admission_id, epoch(time)::bigint as t
            from read_parquet($rows, file_row_number = true)
        ), ids as materialized (select admission_id, min(position) as id from asked group by all),
        moments as materialized (select position, id, t from asked join ids using (admission_id)),
        names as (select unnest($names) as name, unnest(range({len(names)}))::utinyint as n),
        facts as (
            select id, n, epoch(known_at)::bigint as t, value
            from read_parquet($facts) join names using (name) join ids using (admission_id)
        ), long as materialized (
            select position, n, {", ".join(aggregate(number, *each) for number, each in enumerate(measures))}
            from moments join facts on moments.id = facts.id and facts.t <= moments.t group by all
        )
        select {", ".join(map(cell, columns))} from moments
        {" ".join(f"left join (from long where n = {n}) n{n} using (position)" for n in range(len(names)))}
        order by position
    """
    duckdb.sql("set enable_progress_bar = false")
    with timed():
        files = {"rows": f"{task}/rows.parquet", "facts": f"{record}/measurements/*.parquet"}
        duckdb.execute(query, files | {"names": names})
    duckdb.sql("copy features to 'features.parquet' (compression lz4)")
