"""WHONET's columns, and those of its codes that would mean something else in another laboratory's export."""

import polars as pl

COLUMNS = {"culture_id": "spec_num", "time": "spec_date", "specimen": "spec_type"}

# It writes them in lower case.
_CODES = {
    "organism": {
        "cpe": "Clostridium perfringens",
        "cre": "Campylobacter rectus",
        "psa": "Pseudallescheria",
        "nor": "normal flora",
        "mix": "mixed flora",
        **dict.fromkeys(["xep", "xpa", "xsa", "xsg"], "no growth"),
    },
    "specimen": {
        "pf": "pleural fluid",
        "mr": "MRSA screen",
        "vr": "VRE screen",
        "cd": "C. difficile",
        **dict.fromkeys(["ub", "uc", "cv", "fv", "uk", "uo", "uz", "ua", "uu"], "urine"),
        **dict.fromkeys(["br", "ba", "mb", "rl", "in", "tr", "ta"], "respiratory"),
    },
}


def spelled_out(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(pl.col(name).cast(pl.String).replace(_CODES[name]) for name in _CODES if name in rows)
