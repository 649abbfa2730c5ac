"""`wardlight import --suggest-mapping`: draft the file that translates a hospital's own names."""

from pathlib import Path

from wardlight.errors import InputError
from wardlight.outputs import given_path, new_file
from wardlight.sources import find_source, open_export
from wardlight.sources.draft import draft_mapping


def suggest_mapping(source: Path | str, to: Path | str, *, mapping: Path | str | None = None) -> Path:
    """Write a draft mapping for `source` to the new file `to`, the most frequent unmapped names first.

    Whatever `mapping` (by default the folder's source.toml) already says is carried over.
    """
    target, export = given_path(to), open_export(source, mapping)
    if target.exists():
        raise InputError(f"{target} already exists. Choose another name; with --mapping, the draft starts from it.")
    with new_file(target) as draft:
        draft.write_text(draft_mapping(find_source(export, otherwise="plain"), export), encoding="utf-8")
    return target
