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
    """One range join on integer keys gives every window and statistic.

    Also tried, on 2,000 simulated admissions: RANGE frames by admission and name took 1.5 times as long, a pivot by
    filtered aggregates 5 times, and frames over wide rows 10 times.
    """
    _windows(record, task, _joined)


def running_windows(record, task):
    """A range join for the bounded windows and running totals for the unbounded one, which suits long admissions."""
    _windows(record, task, _running)


def _joined(measures):
    """Over (number, statistic, hours), a query for position, n and a column m<number> of each."""
    longest = max(hours for _, _, hours in measures)

    def within(hours):
        return "true" if math.isinf(hours) else f"facts.t > moments.t - {hours * 3600}"

    def aggregate(number, statistic, hours):
        return f"{statistic}(value) {'' if hours == longest else f'filter ({within(hours)})'} as m{number}"

    return f"""
        select position, n, {", ".join(aggregate(*each) for each in measures)}
        from moments join facts on moments.id = facts.id and facts.t <= moments.t and {within(longest)} group by all
    """


def _running(measures):
    endless = [each for each in measures if math.isinf(each[2])]
    totals = ", ".join(f"{statistic}(value) over so_far as m{number}" for number, statistic, _ in endless)
    return f"""
        from (
            select position, asking.n, {", ".join(f"m{number}" for number, _, _ in endless)}
            from (select position, id, t, n from moments, names) asking
            asof join (select id, n, t, {totals} from facts window so_far as (partition by id, n order by t)) totals
            on asking.id = totals.id and asking.n = totals.n and asking.t >= totals.t
        ) left join ({_joined([each for each in measures if each not in endless])}) using (position, n)
    """


def _windows(record, task, long_query):
    """A join for each name makes the long result wide."""
    columns = json.loads(Path(task, "columns.json").read_text())
    names = list(dict.fromkeys(column["name"] for column in columns))
    measures = list(dict.fromkeys((column["statistic"], column["hours"]) for column in columns))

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
        ), long as materialized ({long_query([(number, *each) for number, each in enumerate(measures)])})
        select {", ".join(map(cell, columns))} from moments
        {" ".join(f"left join (from long where n = {n}) n{n} using (position)" for n in range(len(names)))}
        order by position
    """
    duckdb.sql("set enable_progress_bar = false")
    with timed():
        files = {"rows": f"{task}/rows.parquet", "facts": f"{record}/measurements/*.parquet"}
        duckdb.execute(query, files | {"names": names})
    duckdb.sql("copy features to 'features.parquet' (compression lz4)")
