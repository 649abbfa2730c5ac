"""MIMIC_IV_MEDS, on local files and in its default mode: one stage at a time, with Polars on every core."""

import subprocess
from importlib.resources import files
from pathlib import Path

import yaml

from programs import timed


def extract(source):
    """Its own recipe, less the tables that the copies lack and the concept maps that it would download."""
    present = {str(path.relative_to(source)).removesuffix(".csv.gz") for path in Path(source).glob("*/*.csv.gz")}
    recipe = yaml.safe_load(files("MIMIC_IV_MEDS").joinpath("event_configs.yaml").read_text())
    tables = {name: events for name, events in recipe.items() if name in present}
    for event in (event for events in tables.values() for event in events.values()):
        maps = event.pop("_metadata", {})
        if kept := {name: rule for name, rule in maps.items() if name in present or name == "_self"}:
            event["_metadata"] = kept
    about = recipe["etl"] | {"raw_dataset_version": "2.2"}
    Path("recipe.yaml").write_text(yaml.safe_dump({"etl": about, **tables}, sort_keys=False))
    options = {"spec": Path("recipe.yaml").resolve(), "input_dir": source, "output_dir": Path("meds").resolve()}
    with timed():
        subprocess.run(["meds-extract-run", "do_download=false", *(f"{k}={v}" for k, v in options.items())], check=True)
    return "keeps every chart item; has no microbiology or prescriptions, and converts no units"
