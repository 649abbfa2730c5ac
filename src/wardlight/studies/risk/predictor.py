"""A trained prospective model: from a record to risks, and to the reasons for them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from polars import selectors
from pydantic import BaseModel
from scipy.special import expit

from wardlight.errors import InputError
from wardlight.features.standard import Vocabulary, standard_features, variable
from wardlight.models.learner import Array, Learner
from wardlight.models.logistic import RidgeLogistic, SparseLogistic
from wardlight.models.own import OwnModel, own_learner
from wardlight.record import Record
from wardlight.studies.risk.definition import Candidate, Definition, RiskSettings
from wardlight.studies.risk.scoring import RiskModel
from wardlight.studies.study import Model

SHARED = {
    "sparse": Candidate("sparse logistic regression", SparseLogistic),
    "ridge": Candidate("ridge logistic regression", RidgeLogistic),
    "trees": Candidate("boosted trees", "wardlight.models.trees:BoostedTrees"),
}
_OWN = Candidate("your own model", OwnModel)
_LIMIT = 20  # log odds; keeps a risk strictly between 0 and 1


def competitors(definition: Definition, settings: RiskSettings) -> dict[str, Candidate]:
    """The candidates that the settings let compete."""
    offered = SHARED | dict(definition.candidates)
    if settings.estimator is not None:
        offered["own"] = Candidate(_OWN.title, own_learner(settings.estimator))
    names = [name.strip() for name in settings.models.lower().split(",")]
    by_default = names == ["all"] or "models" not in settings.model_fields_set
    names = list(offered) if names == ["all"] else names
    if settings.features and (greedy := [name for name in names if name in offered and offered[name].view]):
        if not by_default:
            raise InputError(f"The model {greedy[0]} has its own inputs. Leave it out, or leave out features.")
        names = [name for name in names if name not in greedy]
    if "own" in names and "own" not in offered:
        raise InputError("The setting models names own, so give your classifier as the setting estimator.")
    if unknown := [name for name in names if name not in offered]:
        raise InputError(
            f"The setting models cannot name {unknown[0]!r}. Give all, or a list from: {','.join(offered)}."
        )
    if "own" in offered and "own" not in names:
        if not by_default:
            raise InputError("The setting models leaves out your estimator. Add own to it.")
        names.append("own")
    return {name: candidate for name, candidate in offered.items() if name in names}


def feature_table(
    definition: Definition, settings: RiskSettings, vocabulary: Vocabulary, record: Record, rows: pl.DataFrame
) -> pl.DataFrame:
    """The standard features with the study's own."""
    own = _aligned(definition.features(record, rows, settings), rows) if definition.features else pl.DataFrame()
    return standard_features(record, rows, vocabulary).with_columns(*own)


def chosen(columns: list[str], settings: RiskSettings) -> list[str]:
    """Those that the setting `features` names, by their own name or their variable's. Empty if it is not set."""
    picked = []
    for name in map(str.lower, settings.features):
        found = [c for c in columns if c.lower() == name] or [c for c in columns if variable(c).lower() == name]
        if not found:
            nearest = ", ".join(map(repr, get_close_matches(name, columns, cutoff=0)))
            raise InputError(f"The setting features names {name!r}, which these rows lack. The nearest are {nearest}.")
        picked += found
    return list(dict.fromkeys(picked))


def _aligned(own: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    keys = ["admission_id", "time"]
    if set(keys) <= set(own.columns):
        # The rows' other columns differ between training and scoring.
        own = rows.select(keys).join(own.unique(keys), on=keys, how="left", maintain_order="left")
        own = own.drop(rows.columns, strict=False)
    if own.width and own.height != rows.height:
        raise InputError("A study's features need a row for each row that was given, or else admission_id and time.")
    if other := own.select(~(selectors.numeric() | selectors.boolean() | selectors.by_dtype(pl.Null))).columns:
        raise InputError(f"A study's features must be numeric or Boolean, and {other[0]} is not. Leave it out.")
    return own.cast(pl.Float32)


def as_array(features: pl.DataFrame, columns: list[str]) -> Array:
    """Those columns, with NaN for what is missing, infinite or not recorded here."""
    x = np.full((features.height, len(columns)), np.nan, np.float32, order="F")
    for place, name in enumerate(columns):
        if (column := features.get_column(name, default=None)) is not None:
            values = column.to_numpy()
            x[:, place] = np.where(np.isfinite(values), values, np.nan)
    return x


class Recipe(BaseModel, frozen=True):
    """Everything learned, other than the members themselves."""

    title: str
    vocabulary: Vocabulary
    columns: list[str]
    views: dict[str, Any]  # what each member with a view of its own learned
    intercept: float
    weights: dict[str, float]


@dataclass(frozen=True)
class Predictor:
    definition: Definition
    settings: RiskSettings
    recipe: Recipe
    members: dict[str, Learner]

    @classmethod
    def of(cls, model: Model) -> Self | None:
        """The predictor inside a prospective risk model; None for any other."""
        return model.scorer if isinstance(model, RiskModel) and isinstance(model.scorer, cls) else None

    def rescaled(self, intercept: float, slope: float) -> Self:
        """The same members, with their log odds put through that line."""
        weights = {name: slope * weight for name, weight in self.recipe.weights.items()}
        changes = {"intercept": intercept + slope * self.recipe.intercept, "weights": weights}
        return replace(self, recipe=self.recipe.model_copy(update=changes))

    def features(self, record: Record, rows: pl.DataFrame) -> pl.DataFrame:
        """The table that the models read, in the order of `rows`."""
        return pl.DataFrame(self._table(record, rows), self.recipe.columns, orient="row").fill_nan(None)

    def risk(self, record: Record, rows: pl.DataFrame) -> Array:
        margin = np.full(rows.height, self.recipe.intercept)
        if self.members:
            table = self._table(record, rows)
            for name, member in self.members.items():
                margin += self.recipe.weights[name] * member.margin(self._inputs(name, table, record, rows))
        return expit(np.clip(margin, -_LIMIT, _LIMIT))

    def explain(self, record: Record, rows: pl.DataFrame) -> pl.DataFrame:
        """What moves each row's risk away from a typical row's, largest first.

        One row per admission_id, time and `variable`, with its `contribution` in log odds, and the `feature` of that
        variable that counts most, with its `value` where it has a single one.
        """
        table = self._table(record, rows) if rows.height else np.empty((0, len(self.recipe.columns)))
        parts: dict[str, Array] = {}
        for name in self.members if rows.height else ():
            for feature, part in self._contributions(name, self._inputs(name, table, record, rows)):
                parts[feature] = parts.get(feature, 0) + self.recipe.weights[name] * part
        names, known = list(parts), dict(zip(self.recipe.columns, table.T, strict=True))
        shares, values = np.zeros((2, rows.height, len(names)))
        for place, feature in enumerate(names):
            shares[:, place], values[:, place] = parts[feature], known.get(feature, np.nan)
        row, column = np.nonzero(shares)
        share, size = pl.col("contribution"), pl.col("contribution").abs()
        # A feature with a value to show goes before one without.
        telling = share * share.sum().sign() + pl.col("value").is_not_null() * 2 * _LIMIT
        return (
            rows.select(pl.col("admission_id", "time").gather(row))
            .with_columns(
                row=pl.Series(row),
                variable=pl.Series([variable(name) for name in names], dtype=pl.String).gather(column),
                feature=pl.Series(names, dtype=pl.String).gather(column),
                value=pl.Series(values[row, column], dtype=pl.Float64, nan_to_null=True),
                contribution=pl.Series(shares[row, column]),
            )
            .group_by("row", "admission_id", "time", "variable", maintain_order=True)
            .agg(share.sum(), pl.col("feature", "value").get(telling.arg_max()))
            .sort("row", -size, "variable")
            .drop("row")
        )

    def save(self, folder: Path) -> None:
        (folder / "recipe.json").write_text(self.recipe.model_dump_json(indent=2), encoding="utf-8")
        for name, member in self.members.items():
            (folder / name).mkdir()
            member.save(folder / name)

    @classmethod
    def load(cls, definition: Definition, folder: Path, settings: RiskSettings) -> Self:
        recipe = Recipe.model_validate_json((folder / "recipe.json").read_bytes())
        members = {name: _known(definition)[name].kind.load(folder / name) for name in recipe.weights}
        return cls(definition, settings, recipe, members)

    def _contributions(self, name: str, x: Any) -> Iterable[tuple[str, Array]]:
        view = _known(self.definition)[name].view
        names = view.features(self.recipe.views[name]) if view else self.recipe.columns
        return zip(names, self.members[name].contributions(x).T, strict=True)

    def _table(self, record: Record, rows: pl.DataFrame) -> Array:
        features = feature_table(self.definition, self.settings, self.recipe.vocabulary, record, rows)
        return as_array(features, self.recipe.columns)

    def _inputs(self, name: str, table: Array, record: Record, rows: pl.DataFrame) -> Array:
        view = _known(self.definition)[name].view
        return view.build(record, rows, self.recipe.views[name]) if view else table


def _known(definition: Definition) -> dict[str, Candidate]:
    return SHARED | dict(definition.candidates) | {"own": _OWN}
