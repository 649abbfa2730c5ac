"""Times as people spell them, read as the hospital's wall clock."""

import re
from datetime import date, datetime

import polars as pl

from wardlight.errors import InputError
from wardlight.record import TIME
from wardlight.sources.ledger import Ledger
from wardlight.sources.mapping import Mapping

# Systems write a date this late or early for "never" or "not yet".
NEVER = datetime(2900, 1, 1)
EARLIEST = datetime(1700, 1, 1)
_UTC = r"(Etc/)?(UTC|UCT|GMT([+-]?0)?|Greenwich|Universal|Zulu)|\+00:00"  # its names as a zone

_ISO = {
    r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d": "%Y-%m-%d %H:%M:%S",
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d": "%Y-%m-%dT%H:%M:%S",
    r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d+": "%Y-%m-%d %H:%M:%S%.f",
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+": "%Y-%m-%dT%H:%M:%S%.f",
    r"\d{4}-\d\d-\d\d \d\d:\d\d": "%Y-%m-%d %H:%M",
    r"\d{4}-\d\d-\d\dT\d\d:\d\d": "%Y-%m-%dT%H:%M",
    r"\d{4}-\d\d-\d\d": "%Y-%m-%d",
}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"({'|'.join(_MONTHS)})[a-z]*"
_CLOCK = (
    r"^(?<date>.*?)(?:(?:[t ,:_]+| at )(?<hour>\d{1,2})[:.h](?<minute>\d\d)"
    r"(?:[:.](?<second>\d\d)(?:[.,:](?<part>\d+))?)?"
    r" ?(?:(?<half>[ap])\.?m\.?)? ?(?<zone>z|utc|gmt|(?:utc|gmt)?[+-]\d\d(?::?\d\d)?)?)?$"
)
# Each rewrites one spelling towards "year month day" or, where the order is open, "day/month/year".
_RESPELLINGS = (
    (r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+", ""),
    (r"^(\d{4})(\d\d)(\d\d)$", "$1-$2-$3"),
    (rf"^(\d{{1,2}})(?:st|nd|rd|th)?[-/. ]*{_MONTH}[-/., ]*(\d{{4}}|\d\d)$", "$3 $2 $1"),
    (rf"^{_MONTH}[-/. ]*(\d{{1,2}})(?:st|nd|rd|th)?[-/., ]+(\d{{4}}|\d\d)$", "$3 $1 $2"),
    (r"^(\d{4})[-/. ]+(\w{1,3})[-/. ]+(\d{1,2})\.?$", "$1 $2 $3"),
    (r"^(\d{1,2})[-/.] ?(\d{1,2})[-/.] ?(\d{4}|\d\d)$", "$1/$2/$3"),
)
_PARTS = r"^(?:(?<year>\d{4}|\d\d) (?<month>\w+) (?<day>\d+)|(?<first>\d+)/(?<middle>\d+)/(?<last>\d+))$"


def _fields(texts: pl.Series) -> pl.DataFrame:
    """The parts of each distinct text."""
    tidy = pl.col("text").str.to_lowercase().str.strip_chars().str.replace_all(r"\s+", " ")
    tidy = tidy.str.replace(r"^(\d{4})(\d\d)(\d\d)[t ]?(\d\d)(\d\d)(\d\d)([z+-].*)?$", "$1-$2-$3 $4:$5:$6$7")
    tidy = tidy.str.replace(r"^(\d{4})(\d\d)(\d\d)[t ]?(\d\d)(\d\d)$", "$1-$2-$3 $4:$5")
    day = pl.col("date")
    for pattern, replacement in _RESPELLINGS:
        day = day.str.replace(pattern, replacement)
    clocks = pl.DataFrame({"text": texts.drop_nulls().unique()}).with_columns(clock=tidy.str.extract_groups(_CLOCK))
    clocks = clocks.unnest("clock")
    days = clocks.select("date").unique().with_columns(parts=day.str.extract_groups(_PARTS)).unnest("parts")
    numbers = pl.col("first", "middle", "day", "hour", "minute", "second").cast(pl.Int64, strict=False)
    return clocks.join(days, on="date", how="left").with_columns(numbers)


def _orders_proved(fields: pl.DataFrame) -> set[str]:
    proofs = {"dmy": pl.col("first").is_between(13, 31), "mdy": pl.col("middle").is_between(13, 31)}
    return {order for order, proof in proofs.items() if fields.select(proof.any()).item()}


class TimeReader:
    """Reads one export's times. It remembers what each file has shown of its date order and time zone."""

    def __init__(self, mapping: Mapping, ledger: Ledger) -> None:
        self._mapping, self._ledger = mapping, ledger
        self._orders: dict[str, set[str]] = {}
        self._offsets: dict[int | None, str] = {}  # minutes east of UTC, None for no zone: a file that has it
        self._weekdays: dict[date, int] = {}  # the offset on each day from Monday to Thursday, when no clock changes

    def preview(self, texts: pl.Series, origin: str) -> None:
        """Learn a file's date order ahead of reading, for the sake of columns that leave it open."""
        texts = texts.filter(texts.str.contains(r"^\s*\d{1,2}[-/.]")).str.strip_chars()
        if len(texts):
            self._orders.setdefault(origin, set()).update(_orders_proved(_fields(texts)))

    def read(self, cells: pl.Series, origin: str) -> pl.Series:
        """Times, null where a cell cannot be read."""
        if cells.null_count() == len(cells):
            return cells.cast(pl.String).cast(TIME)
        if isinstance(cells.dtype, pl.Datetime):
            return self._wall_clock(cells, cells.dtype.time_zone, origin)
        if cells.dtype == pl.Date:
            return cells.cast(TIME)
        cells = cells.cast(pl.String)
        sample = max(cells.drop_nulls().head(100), key=len)  # not a word for blank
        times = pl.Series(cells.name, dtype=TIME).clear(len(cells))
        if layout := next((layout for shape, layout in _ISO.items() if re.fullmatch(shape, sample)), None):
            times = cells.str.to_datetime(layout, time_unit="us", strict=False)
            times = times.set(times < EARLIEST, None)
            if "%H" in layout:
                self._saw_offset(None, origin)
        if times.null_count() > cells.null_count():
            others = self._respelled(cells.filter(times.is_null()), origin)
            times = times.fill_null(cells.replace_strict(others["text"], others["time"], default=None))
        return times

    def _wall_clock(self, times: pl.Series, zone: str | None, origin: str) -> pl.Series:
        if zone and self._mapping.time_zone:
            times = times.dt.convert_time_zone(self._mapping.time_zone)
        elif times.name != "birth_date":
            self._saw_offset(0 if re.fullmatch(_UTC, zone or "") else None, origin)
        return times.dt.replace_time_zone(None).cast(TIME)

    def _respelled(self, texts: pl.Series, origin: str) -> pl.DataFrame:
        fields = _fields(texts)
        day, month = ("first", "middle") if self._date_order(fields, origin) == "dmy" else ("middle", "first")
        months = [str(number) for number in range(1, 13)]
        year = pl.coalesce("year", "last").cast(pl.Int64, strict=False)
        latest = date.today().year % 100 + (0 if texts.name == "birth_date" else 10)
        year = year + pl.when(year > 99).then(0).when(year > latest).then(1900).otherwise(2000)
        days = pl.format(
            "{}-{}-{}", year, pl.coalesce(pl.col("month").replace(_MONTHS, months), month), pl.coalesce("day", day)
        )
        hour = (
            pl.when(pl.col("half").is_null()).then("hour").otherwise(pl.col("hour") % 12 + 12 * (pl.col("half") == "p"))
        )
        seconds = (hour * 3600 + pl.col("minute") * 60 + pl.col("second").fill_null(0)).fill_null(0)
        micros = pl.col("part").str.pad_end(6, "0").str.head(6).cast(pl.Int64, strict=False).fill_null(0)
        valid = (seconds <= 86_400) & (pl.max_horizontal("minute", "second", 0) < 60)
        spelled = pl.when(valid).then(days.str.to_datetime("%Y-%m-%d", time_unit="us", strict=False))
        zone = pl.col("zone").str.extract_groups(r"([+-])(\d\d):?(\d\d)?").struct
        minutes = zone[1].cast(pl.Int64, strict=False) * 60 + zone[2].cast(pl.Int64, strict=False).fill_null(0)
        fields = fields.with_columns(
            time=spelled + pl.duration(seconds=seconds, microseconds=micros),
            offset=pl.when(pl.col("zone").is_not_null()).then(
                pl.when(zone[0] == "-").then(-minutes).otherwise(minutes).fill_null(0)
            ),
        )
        time = pl.col("time")
        if self._mapping.time_zone:
            utc = (time - pl.duration(minutes="offset")).dt.replace_time_zone("UTC")
            time = pl.coalesce(utc.dt.convert_time_zone(self._mapping.time_zone).dt.replace_time_zone(None), time)
        elif texts.name != "birth_date":
            for offset in fields.drop_nulls(["time", "hour"])["offset"].unique().sort():
                self._saw_offset(offset, origin)
            weekdays = (
                fields.filter(time.dt.weekday() <= 4).drop_nulls("offset").select(time.dt.date(), "offset").unique()
            )
            if any(self._weekdays.setdefault(day, offset) != offset for day, offset in weekdays.rows()):
                raise self._no_shared_zone()
        return fields.select("text", time=pl.coalesce(time, _counted(texts.name)))

    def _date_order(self, fields: pl.DataFrame, origin: str) -> str:
        if self._mapping.date_order or not (fields["first"] != fields["middle"]).any():
            return self._mapping.date_order or "dmy"
        own = self._orders.setdefault(origin, set())
        own |= _orders_proved(fields)
        orders = own or set().union(*self._orders.values())
        if len(orders) != 1:
            cause = "some dates put the day first and others the month" if orders else "01/02/2024 could be either"
            raise InputError(
                f"{origin} has dates whose day and month are ambiguous: {cause}. Write them as 2024-02-01, or set "
                'date_order = "dmy" or "mdy" in the mapping file (source.toml).'
            )
        (order,) = orders
        if not own:
            own.add(order)
            self._ledger.note(
                f"Dates in {origin} could be read two ways. They were read as {order}, like the other files'."
            )
        return order

    def _saw_offset(self, minutes: int | None, origin: str) -> None:
        """Without a declared zone clocks are kept as written, which is right only if all are the same clock."""
        if self._mapping.time_zone:
            return
        self._offsets.setdefault(minutes, origin)
        zoned = [offset for offset in self._offsets if offset is not None]
        if zoned and (max(zoned) - min(zoned) > 60 or (zoned == [0] and None in self._offsets)):
            raise self._no_shared_zone()
        if minutes == 0:
            self._ledger.warn("Times marked UTC were kept as written. If the hospital's clock differs, set time_zone.")

    def _no_shared_zone(self) -> InputError:
        return InputError(
            f"The times in {' and '.join(dict.fromkeys(self._offsets.values()))} do not share one time zone. Name "
            'the hospital\'s in the mapping file (source.toml), as in time_zone = "Europe/London".'
        )


def _counted(column: str) -> pl.Expr:
    """A time given as a number: a spreadsheet's count of days or, for a birth, the year."""
    number = pl.col("text").str.strip_chars().str.replace(",", ".").cast(pl.Float64, strict=False)
    days = pl.when(number.is_between(2200, 200_000)).then(number)
    serial = pl.lit(datetime(1899, 12, 30), TIME) + pl.duration(seconds=(days * 86_400).round().cast(pl.Int64))
    if column != "birth_date":
        return pl.when(number > 25_569).then(serial)  # since 1970: smaller counts are more likely to be offsets
    year = pl.when(number.is_between(1800, 2199)).then(number.cast(pl.Int32, strict=False))
    return pl.coalesce(serial, pl.datetime(year, 7, 1))
