"""The sheets in a SQL database, read in one read-only transaction."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl
import sqlalchemy as sql

from wardlight.errors import InputError
from wardlight.sources.mapping import Mapping
from wardlight.sources.plain.sheet import SAMPLE_ROWS, Sheet, column_names

BATCH_ROWS = 100_000
_PSYCOPG = "postgresql+psycopg"
_POSTGRES = {"postgresql_readonly": True, "isolation_level": "REPEATABLE READ"}


@contextmanager
def database_sheets(address: str, mapping: Mapping) -> Iterator[list[Sheet]]:
    """The default schema's tables and views, and the mapping's queries and tables of other schemas."""
    with _connected(address) as connection:
        inspector = sql.inspect(connection)
        tables = [*inspector.get_table_names(), *inspector.get_view_names()]
        with suppress(NotImplementedError):
            tables += inspector.get_materialized_view_names()
        statements: dict[str, sql.Executable] = {name: _everything(name) for name in sorted(tables)}
        for part in (part for parts in mapping.tables.values() for part in parts):
            if part.query:
                statements[part.name] = sql.text(part.query.replace(":", r"\:"))
            elif "." in part.name and part.name not in statements:
                schema, _, name = part.name.rpartition(".")
                statements[part.name] = _everything(name, schema)
        yield [_sheet(connection, name, statement) for name, statement in statements.items()]


def _everything(table: str, schema: str | None = None) -> sql.Select:
    return sql.select(sql.text("*")).select_from(sql.table(table, schema=schema))


@contextmanager
def _connected(address: str) -> Iterator[sql.Connection]:
    try:
        url = sql.make_url(address.replace("postgres://", "postgresql://"))
        url = url.set(drivername=_PSYCOPG) if url.drivername == "postgresql" else url
        options = {"client_encoding": "utf8"} if url.drivername == _PSYCOPG else {}
        engine = sql.create_engine(url, poolclass=sql.NullPool, connect_args=options)
    except (sql.exc.ArgumentError, ValueError):
        raise InputError("The database URL is not valid. Write it as postgresql://USER@HOST:PORT/DATABASE.") from None
    except ImportError as error:
        raise InputError(f"This database needs the driver {error.name}. Install it with pip.") from None
    if engine.name == "sqlite" and not (url.query or Path(url.database or "").is_file()):  # connecting would make it
        raise InputError(f"The database file {url.database} does not exist. Check the URL.")
    try:
        connection = engine.connect()
    except sql.exc.DBAPIError as error:
        raise InputError(f"Cannot connect to the database: {_cause(error)}. Check the URL and the password.") from None
    with connection:
        connection.execution_options(**(_POSTGRES if engine.name == "postgresql" else {}))
        if url.drivername == _PSYCOPG:
            _read_times_as_text(connection)
        yield connection


def _read_times_as_text(connection: sql.Connection) -> None:
    """The driver cannot read every date style, nor "infinity", and would quote the value in its error."""
    from psycopg.types.string import TextLoader

    connection.exec_driver_sql("SET DateStyle TO ISO")
    for kind in ("date", "timestamp", "timestamptz"):
        connection.connection.adapters.register_loader(kind, TextLoader)


def _sheet(connection: sql.Connection, name: str, statement: sql.Executable) -> Sheet:
    def batches(size: int) -> Iterator[pl.DataFrame]:
        try:
            with connection.execute(statement, execution_options={"stream_results": True}) as result:
                schema = dict.fromkeys(column_names(list(result.keys()), name), pl.String)
                while True:
                    rows = result.fetchmany(size)
                    # As text, every driver's types take the same path as a file's cells.
                    columns = [
                        [None if cell is None else str(cell) for cell in cells] for cells in zip(*rows, strict=True)
                    ]
                    yield pl.DataFrame(columns, schema=schema, orient="col")
                    if len(rows) < size:
                        return
        except sql.exc.SQLAlchemyError as error:
            raise InputError(f"The database refused {name}: {_cause(error)}. Correct the mapping file.") from None

    def first_rows() -> pl.DataFrame:
        return next(batches(SAMPLE_ROWS))

    return Sheet(name, (), lambda: batches(BATCH_ROWS), first_rows)


def _cause(error: sql.exc.SQLAlchemyError) -> str:
    if isinstance(error, sql.exc.DataError):  # its text quotes the value
        return "a value does not fit its type"
    return str(getattr(error, "orig", error)).partition("\n")[0].rstrip(".")
