"""Looking up each batch's keys in a table that stays the same. A join would hash that table again for every batch."""

from collections.abc import Callable

import polars as pl


class Lookup:
    def __init__(self, rows: pl.DataFrame, key: str) -> None:
        rows = rows.drop_nulls(key).sort(key, maintain_order=True).rechunk()
        self._keys, self._rows = rows[key], rows.drop(key)

    def of(self, keys: pl.Series, *columns: str) -> pl.DataFrame:
        """Those `columns`, or all others, of the first row with each key. They are null where there is none."""
        rows = self._rows.select(columns) if columns else self._rows
        if rows.is_empty() or keys.is_empty():
            return rows.clear(len(keys))
        return rows[each_run(keys, self._places_of_texts) if keys.dtype == pl.String else self._places(keys)]

    def _places_of_texts(self, keys: pl.Series) -> pl.Series:
        texts = keys.unique().sort()  # comparing them is slow
        return keys.replace_strict(texts, self._places(texts), return_dtype=pl.get_index_type())

    def _places(self, keys: pl.Series) -> pl.Series:
        places = self._keys.search_sorted(keys).clip(upper_bound=len(self._keys) - 1)
        absent = self._keys.gather(places).ne_missing(keys)
        return places.set(absent, None) if absent.any() else places


def each_run(cells: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`convert` of `cells`, worked out once for each run of equal ones: an admission's rows mostly come together."""
    runs = cells.rle_id()
    if len(cells) < 2 or runs[-1] > len(cells) // 2:
        return convert(cells)
    return convert(cells.gather(runs.search_sorted(pl.int_range(runs[-1] + 1, dtype=pl.UInt32, eager=True)))).gather(
        runs
    )


def distinct(rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """The distinct rows, each with its count as `len`, and every row's place among them.

    Rows are told apart by a 64-bit hash, which is twice as fast as a join and safe for up to a million distinct ones.
    """
    hashes = rows.hash_rows()
    firsts = hashes.arg_unique()
    firsts = firsts.gather(hashes.gather(firsts).arg_sort())
    places = hashes.gather(firsts).search_sorted(hashes)
    return rows[firsts].with_columns(len=places.rename("place").value_counts().sort("place")["count"]), places
