"""Wardlight: tested infection models and stewardship estimates from a hospital's own records."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from wardlight.errors import InputError

if TYPE_CHECKING:
    from wardlight.commands.antibiogram import antibiogram
    from wardlight.commands.antibiotic_use import antibiotic_use
    from wardlight.commands.check import check
    from wardlight.commands.demo import demo
    from wardlight.commands.evaluate import evaluate
    from wardlight.commands.explain import explain
    from wardlight.commands.export import export
    from wardlight.commands.figure import figure
    from wardlight.commands.import_source import import_source
    from wardlight.commands.run import run
    from wardlight.commands.score import score
    from wardlight.commands.serve import serve
    from wardlight.commands.simulate import simulate
    from wardlight.commands.suggest_mapping import suggest_mapping
    from wardlight.commands.table import table
    from wardlight.commands.train import train

# Polars returns freed memory within half a second, and the next batch pays to fault it in again. This counts only
# where Polars has not been imported yet.
os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:5000")

__all__ = [
    "InputError",
    "antibiogram",
    "antibiotic_use",
    "check",
    "demo",
    "evaluate",
    "explain",
    "export",
    "figure",
    "import_source",
    "run",
    "score",
    "serve",
    "simulate",
    "suggest_mapping",
    "table",
    "train",
]


def __getattr__(name: str) -> Any:
    # Commands load on first use, so that `--help` does not wait for Polars and PyTorch.
    if name in __all__:
        return getattr(import_module(f"wardlight.commands.{name}"), name)
    raise AttributeError(f"module 'wardlight' has no attribute {name!r}")
