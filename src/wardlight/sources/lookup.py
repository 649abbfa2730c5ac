"""Looking up each batch's keys in a table that stays the same. A join would hash that table again for every batch."""

from collections.abc import Callable

import polars as pl


class Lookup:
    def __init__(self, rows: pl.DataFrame, key: str) -> None:
        rows = rows.drop_nulls(key).sort(key, maintain_order=True).rechunk()
        self._keys, self._rows = rows[key], rows.drop(key)

    def of(self, keys: pl.Series) -> pl.DataFrame:
        """The other columns of the first row with each key, null where there is none."""
        if self._keys.is_empty():
            return self._rows.clear(len(keys))
        places = each_run(keys, self._places) if keys.dtype == pl.String else self._places(keys)
        return self._rows.select(pl.all().gather(places))

    def _places(self, keys: pl.Series) -> pl.Series:
        places = self._keys.search_sorted(keys).clip(upper_bound=len(self._keys) - 1)
        absent = self._keys.gather(places).ne_missing(keys)
        return places.set(absent, None) if absent.any() else places


def each_run(cells: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`convert` of `cells`, worked out once for each run of equal ones: an admission's rows mostly come together."""
    runs = cells.rle_id()
    if len(cells) < 2 or runs[-1] > len(cells) // 2:
        return convert(cells)
    return convert(cells.gather(runs.search_sorted(pl.int_range(runs[-1] + 1, dtype=runs.dtype, eager=True)))).gather(
        runs
    )
