"""MEDS-Tab, through its command line, with a worker on each core and features at the label times only."""

import json
import math
import os
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
from MEDS_tabular_automl.describe_codes import get_feature_columns
from MEDS_tabular_automl.utils import get_feature_names, load_matrix

from programs import timed


def windows(record, task, meds):
    columns = json.loads(Path(task, "columns.json").read_text())
    spans = {column["hours"]: "full" if math.isinf(column["hours"]) else f"{column['hours']}h" for column in columns}
    statistics = {f"value/{column['statistic']}" for column in columns}
    folders = [f"input_dir={meds}/data", f"output_dir={Path('out').resolve()}"]
    subprocess.run(["meds-tab-describe", *folders], check=True)
    workers = ["--multirun", f"worker=range(0,{len(os.sched_getaffinity(0))})", "hydra/launcher=joblib"]
    settings = [f"input_label_dir={meds}/labels", "tabularization.min_code_inclusion_count=1"]
    settings += [f"tabularization.window_sizes=[{','.join(spans.values())}]"]
    settings += [f"tabularization.aggs=[{','.join(statistics)}]"]
    with timed():
        subprocess.run(["meds-tab-tabularize-time-series", *workers, *folders, *settings], check=True)

    def values(name, hours, statistic):
        names = get_feature_names("value/sum", get_feature_columns("out/metadata/codes.parquet"))
        matrix = load_matrix(f"out/tabularize/train/0/{spans[hours]}/value/{statistic}.npz")
        return matrix.tocsc()[:, [names.index(f"{name}/value/value")]].toarray().ravel()

    features = {}
    for column in columns:
        name, hours, statistic = column["name"], column["hours"], column["statistic"]
        known = statistic == "count" or values(name, hours, "count") > 0
        features[column["column"]] = np.where(known, values(name, hours, statistic), np.nan)
    pl.DataFrame(features, nan_to_null=True).write_parquet("features.parquet")
