"""The sepsis study on unseen patients of the 2019 Challenge's hospital B, beside other models on the same rows.

`transfer` trains on hospital A alone. `pooled` cross-validates over B's patients, with all of A in every training set.
"""

import argparse
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import polars as pl

from wardlight.clinical.scores import SCORES
from wardlight.evaluation.bootstrap import discrimination
from wardlight.evaluation.splits import patient_folds
from wardlight.features.scores import bedside_scores
from wardlight.record import open_record
from wardlight.report.tables import number
from wardlight.studies.bacteremia.definition import DEFINITION as BACTEREMIA
from wardlight.studies.risk.engine import labelled_rows, prospective
from wardlight.studies.sepsis import DEFINITION, Settings
from wardlight.studies.sepsis.utility import best_threshold, gains, normalised_utility

MODELS = {
    "default": ("Wardlight, default settings", {}),
    "ridge": ("Ridge logistic regression", {"models": "ridge", "folds": 2}),
    "network": ("The bacteremia paper's network", {"models": "network", "folds": 2}),
}
PROTOCOL = prospective(replace(DEFINITION, candidates={**DEFINITION.candidates, **BACTEREMIA.candidates}))
IN_B = pl.col("admission_id").str.starts_with("p1")


def only(record, rows):
    narrow = record.narrowed(rows["admission_id"].unique())
    return replace(narrow, tables={name: table.collect().lazy() for name, table in narrow.tables.items()})


def predictions(record, training, test, name, seed):
    """Train as `wardlight train` does, and score the test rows. Fewer resamples leave the model as it is."""
    start = time.process_time()
    model, _ = PROTOCOL.train(only(record, training), Settings(resamples=20, **MODELS[name][1]), seed)
    print(f"{name}: trained in {time.process_time() - start:.0f} CPU s", file=sys.stderr, flush=True)
    return test.with_columns(*model.predict(only(record, test), test.drop("label")).select("risk", "alert"))


def splits(rows, design, folds, seed):
    a, b = rows.filter(~IN_B), rows.filter(IN_B)
    if design == "transfer":
        return [(a, b)]
    fold = patient_folds(b["patient_id"], b["label"], folds, seed)
    return [(pl.concat([a, b.filter(fold != part)]), b.filter(fold == part)) for part in range(folds)]


def line(title, scored):
    areas = discrimination(scored["label"], scored["risk"], scored["patient_id"])
    figures = (areas["auroc"], areas["auprc"], normalised_utility(scored, 1000, 0))
    print(f"| {title} | {' | '.join(number(figure, '.3f') for figure in figures)} |", flush=True)


def score_lines(record, rows):
    """Each bedside score alerts from the points that give it the most utility on these very rows, which favours it."""
    points = bedside_scores(only(record, rows), rows, DEFINITION.comparators)
    for name in DEFINITION.comparators:
        risk = points[name].fill_null(0)
        line(SCORES[name].title, rows.with_columns(risk=risk, alert=risk >= best_threshold(risk, gains(rows))))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("record", type=Path, help="the Challenge's training sets, imported")
    parser.add_argument("design", choices=["transfer", "pooled"])
    parser.add_argument("--models", nargs="+", choices=[*MODELS, "scores"], default=[*MODELS, "scores"])
    parser.add_argument("--folds", type=int, default=4)
    parser.add_argument("--first", type=int, help="run only so many of the folds")
    parser.add_argument("--patients", type=int, help="use only so many, for a quick trial")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder in which predictions are kept, and from which they resume")
    options = parser.parse_args()
    record = open_record(options.record)
    rows = labelled_rows(DEFINITION, record, Settings()).drop_nulls("label")
    if options.patients:
        some = rows["patient_id"].unique().sort().sample(options.patients, seed=options.seed)
        rows = rows.filter(pl.col("patient_id").is_in(some.implode()))
    parts = splits(rows, options.design, options.folds, options.seed)
    stem, parts = f"{rows.height}-{options.seed}-{len(parts)}", parts[: options.first]
    print("| Model | AUROC | AUPRC | Utility |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        for name in (name for name in options.models if name in MODELS):
            files = [folder / f"{options.design}-{name}-{stem}-{part}.parquet" for part in range(len(parts))]
            for file, (training, test) in zip(files, parts, strict=True):
                if not file.exists():
                    predictions(record, training, test, name, options.seed).write_parquet(file)
            line(MODELS[name][0], pl.read_parquet(files))
    if "scores" in options.models:
        score_lines(record, pl.concat(test for _, test in parts))


if __name__ == "__main__":
    main()
