"""Numbers as laboratories and spreadsheets write them: "<0.5", "37,2", "1,250.5"."""

import polars as pl

from wardlight.errors import InputError

# A mark that cannot be a thousands separator: the last of two kinds, or not between 1-3 and exactly 3 digits.
_PROOFS = {
    mark: rf"^[+-]?(?:\d*[{mark}](?:\d{{1,2}}|\d{{4,}})|(?:0|\d{{4,}})?[{mark}]\d+"
    rf"|[\d{other}]+[{other}]\d{{3}}[{mark}]\d+)$"
    for mark, other in (".,", ",.")
}
_EITHER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_GROUPED = r"^[+-]?[1-9]\d{0,2}(?:(?:,\d{3})+(?:\.\d*)?|(?:\.\d{3})+(?:,\d*)?)$"


class NumberReader:
    """Reads one export's numbers. It remembers which decimal marks each file has shown."""

    def __init__(self, decimal: str | None) -> None:
        self._declared = decimal
        self._marks: dict[str, set[str]] = {}

    def read(self, cells: pl.Series, origin: str) -> pl.Series:
        """Numbers, null where a cell holds none. A result past a limit, such as "<0.5", counts as that limit."""
        if cells.dtype == pl.Float32:  # by way of text, 38.3 does not become 38.29999924
            return cells.cast(pl.String).cast(pl.Float64)
        if cells.dtype != pl.String:
            return cells.cast(pl.Float64, strict=False)
        marks = self._marks.setdefault(origin, {self._declared} if self._declared else set())
        numbers = cells.cast(pl.Float64, strict=False)
        if "," not in marks and not cells.filter(numbers.is_null()).str.contains(r"\d").any():
            if not marks and cells.head(10_000).str.contains(_PROOFS["."]).any():
                marks.add(".")
            return numbers
        texts = cells.drop_nulls().unique()
        tidy = texts.str.normalize("NFKC").str.replace_all(r"^(?:[<>]=?|[≤≥=~'])|[\s'’]|%$", "").str.replace("−", "-")  # noqa: RUF001
        if not self._declared:
            marks |= {mark for mark, proof in _PROOFS.items() if tidy.str.contains(proof).any()}
        open_question = tidy.filter(tidy.str.contains(_EITHER))
        if len(marks) != 1 and open_question.str.contains(",").any():
            raise InputError(
                f"{origin} has ambiguous numbers: the comma in 1,234 could mark decimals or thousands. "
                'Set decimal = "," or "." in the mapping file (source.toml).'
            )
        text = pl.lit(tidy)
        comma_is_decimal = (
            pl.when(text.str.contains(_EITHER))
            .then(marks == {","})
            .otherwise(text.str.contains(_PROOFS[","]) | text.str.contains(r"\.\d{3}\.\d{3}$|^[+-]?\d+,\d+[eE]"))
        )
        ungrouped = (
            pl.when(~text.str.contains(_GROUPED))
            .then(text)
            .when(comma_is_decimal)
            .then(text.str.replace_all(".", "", literal=True))
            .otherwise(text.str.replace_all(",", ""))
        )
        plain = pl.when(comma_is_decimal).then(ungrouped.str.replace(",", ".")).otherwise(ungrouped)
        values = pl.select(plain.cast(pl.Float64, strict=False)).to_series()
        return cells.replace_strict(texts, values, default=None, return_dtype=pl.Float64)
