"""Anything known about a row as binary features: ranges, quintiles, categories and missingness (Li 2019).

The input is a long frame of facts: `row`, `name` and `value`, which is null for a fact that is simply present.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import polars as pl
from pydantic import BaseModel
from scipy import sparse

from wardlight.record import Record
from wardlight.record.stream import streams

FACTS = {"row": pl.UInt32(), "name": pl.String(), "value": pl.Float64()}


def measured_within(record: Record, rows: pl.DataFrame, names: Sequence[str], hours: float) -> pl.DataFrame:
    """Every value of `names` that became known in the `hours` up to each row, as facts."""
    parts = [pl.DataFrame(schema=FACTS)]
    for stream in streams(record, rows, names):
        start, stop = stream.known_by(hours), stream.known_by(0)
        counts = stop - start
        positions = np.repeat(stop - counts.cumsum(), counts) + np.arange(counts.sum())
        part = pl.DataFrame({"row": np.repeat(stream.rows, counts), "value": stream.value[positions]})
        parts.append(part.select(pl.col("row").cast(pl.UInt32), name=pl.lit(stream.name), value="value"))
    return pl.concat(parts)


class Bins(BaseModel, frozen=True):
    """The features learned from the training rows' facts."""

    edges: dict[str, list[float]]  # a bin holds its upper edge
    labels: dict[str, list[str]]  # one more than the edges
    features: list[str]

    @classmethod
    def fit(cls, facts: pl.DataFrame, rows: int, normal: Mapping[str, tuple[float, float]]) -> "Bins":
        """Cut the names in `normal` into low, normal and high, and the others into quintiles, merging equal ones."""
        edges, labels = {}, {}
        for name, values in facts.drop_nulls("value").group_by("name").agg("value").sort("name").iter_rows():
            if name in normal:
                low, high = normal[name]
                edges[name] = [float(np.nextafter(low, -np.inf)), high]
                labels[name] = [f"{name} low (< {low:g})", f"{name} normal", f"{name} high (> {high:g})"]
            else:
                edges[name] = np.unique(np.quantile(values, [0.2, 0.4, 0.6, 0.8], method="inverted_cdf")).tolist()
                labels[name] = _quintile_labels(name, edges[name])
        seen = cls(edges=edges, labels=labels, features=[])._present(facts, rows)
        return cls(edges=edges, labels=labels, features=seen["feature"].unique().sort().to_list())

    @property
    def variables(self) -> list[str]:
        """What each feature is about: the name that it is a bin of, or the words before its colon."""
        owners = {label: name for name, labels in self.labels.items() for label in (*labels, f"{name} missing")}
        return [owners.get(feature, feature.partition(":")[0]) for feature in self.features]

    def encode(self, facts: pl.DataFrame, rows: int) -> sparse.csr_array:
        """Whether each row has any fact in each feature. Facts that training never saw are ignored."""
        columns = pl.DataFrame({"feature": self.features}, {"feature": pl.String}).with_row_index("column")
        cells = self._present(facts, rows).join(columns, on="feature").sort("row", "column")
        places = tuple(cells[axis].to_numpy().astype(np.int32) for axis in ("row", "column"))
        return sparse.csr_array((np.ones(cells.height), places), shape=(rows, len(self.features)))

    def _present(self, facts: pl.DataFrame, rows: int) -> pl.DataFrame:
        numbers = facts.drop_nulls("value").partition_by("name", as_dict=True)
        parts = [facts.filter(pl.col("value").is_null()).select("row", feature="name")]
        for name, edges in self.edges.items():
            values = numbers.get((name,), facts.clear())
            bins = pl.Series(self.labels[name]).gather(np.searchsorted(edges, values["value"].to_numpy()))
            missing = np.setdiff1d(np.arange(rows), values["row"].to_numpy()).astype(np.uint32)
            parts.append(pl.DataFrame({"row": values["row"], "feature": bins}))
            parts.append(pl.DataFrame({"row": missing}).with_columns(feature=pl.lit(f"{name} missing")))
        return pl.concat(parts).unique()


def _quintile_labels(name: str, edges: list[float]) -> list[str]:
    between = [f"over {low:.4g}, up to {high:.4g}" for low, high in pairwise(edges)]
    ranges = [f"up to {edges[0]:.4g}", *between, f"over {edges[-1]:.4g}"]
    return [f"{name} {text} (bin {place} of {len(ranges)})" for place, text in enumerate(ranges, 1)]
