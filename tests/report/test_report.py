import re
from datetime import datetime
from functools import partial
from xml.etree import ElementTree

import polars as pl
import pytest
from jinja2 import ChoiceLoader, DictLoader

import wardlight
from wardlight.record import Manifest
from wardlight.report import figures, render
from wardlight.report.exhibits import find_exhibit, shown
from wardlight.report.tables import number, table
from wardlight.studies.study import Findings

ODD = "_<b>$x^$ & 血"
FRAME = pl.DataFrame(
    {
        "name": [ODD, ODD, "plain", "plain"],
        "x": [1, 2, 1, 2],
        "estimate": [0.2, 0.4, 0.3, None],
        "low": [0.1, 0.3, None, None],
        "high": [0.3, 0.5, None, None],
    }
)
FIGURES = {
    "lines": ("x", "estimate"),
    "points": ("x", "estimate"),
    "bars": ("x", "estimate"),
    "forest": ("x",),
    "histogram": ("low", "high", "estimate"),
    "boxes": ("x", ("low", "low", "estimate", "high", "high")),
}


@pytest.mark.parametrize(
    ("value", "spec", "text"),
    [
        (12345, None, "12,345"),
        (-1.234, None, "\N{MINUS SIGN}1.23"),
        (-0.001, None, "0.00"),
        (0.001, "+.2f", "0.00"),
        (0.256, ".0%", "26%"),
        (1e-9, "p", "< 0.001"),
        (float("nan"), None, "\N{EN DASH}"),
        ({"estimate": 0.8, "low": 0.7, "high": 0.9}, ".1f", "0.8 (0.7 to 0.9)"),
        ({"estimate": 0.8, "low": None, "high": None}, ".1f", "0.8"),
    ],
)
def test_numbers(value, spec, text):
    assert number(value, spec) == text


def test_a_table_folds_intervals_and_keeps_text_as_text():
    rows = ElementTree.fromstring(table(FRAME, formats=".1f")).iter("tr")
    assert [[cell.text for cell in row] for row in rows][:2] == [
        ["Name", "X", "Estimate"],
        [ODD, "1", "0.2 (0.1 to 0.3)"],
    ]


@pytest.mark.parametrize("kind", FIGURES)
def test_figures_keep_text_as_text_and_explain_when_empty(kind):
    figure = partial(shown, kind)
    drawn = figure(FRAME, *FIGURES[kind], by="name", facet="name", caption=ODD)
    texts = [node.text for node in ElementTree.fromstring(drawn).iter("{http://www.w3.org/2000/svg}text")]
    assert texts.count(ODD) == 2
    for nothing in (pl.DataFrame(), FRAME.with_columns(estimate=None)):
        assert "too little data" in figure(nothing, *FIGURES[kind], by="name")


def test_a_figure_is_the_same_each_time():
    assert shown("lines", FRAME, "x", "estimate") == shown("lines", FRAME, "x", "estimate")


@pytest.mark.parametrize("simulated", [True, False])
def test_a_report_has_contents_and_provenance_but_no_date(tmp_path, monkeypatch, simulated):
    body = '{% extends "base.html" %}{% block content %}<h2>One</h2><h2>Two</h2><h2>{{ metrics.n }}</h2>{% endblock %}'
    environment = render._environment()
    monkeypatch.setattr(environment, "loader", ChoiceLoader([DictLoader({"t.html": body}), environment.loader]))
    manifest = Manifest(source="plain", export_time=datetime(2031, 5, 6), simulated=simulated, fingerprint="f00d")
    about = {"study": "s", "question": "Why?", "protocol": "paper", "seed": 3, "manifest": manifest}
    about |= {"settings": {"epochs": 5}, "versions": {"wardlight": "0.1"}}
    render.write_report(tmp_path / "r.html", Findings("t.html", ODD, {"n": "<i>"}), about)
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert re.findall(r'href="#section-\d">(.*?)<', page) == ["One", "Two", "&lt;i&gt;"]
    assert ("Simulated data" in page) == simulated
    assert "epochs=5" in page and "f00d" in page
    assert "2031" not in page and ODD not in page


@pytest.fixture
def page(tmp_path):
    def write(*exhibits):
        (tmp_path / "report.html").write_text(render._numbered("".join(exhibits)), encoding="utf-8")
        return tmp_path

    return write


@pytest.mark.parametrize("kind", FIGURES)
def test_a_figure_is_drawn_again_from_its_report(kind, page):
    frame = FRAME.with_columns(pl.col("name") + "</script>", private=pl.lit("undrawn"))
    drawn = shown(kind, frame, *FIGURES[kind], by="name", x_range=(0, None), caption="Second.")
    folder = page(shown("lines", FRAME, "x", "low", caption="First."), drawn)
    wardlight.figure(folder, 2, folder / "figure.svg")
    shapes = re.compile(r' d="[^"]*"|>[^<\s][^<]*</text>')
    assert shapes.findall((folder / "figure.svg").read_text(encoding="utf-8")) == shapes.findall(drawn)
    assert "undrawn" not in drawn


@pytest.mark.parametrize(("name", "start"), [("f.pdf", b"%PDF"), ("f.PNG", b"\x89PNG")])
def test_a_figure_is_found_by_its_caption_and_saved(page, name, start):
    folder = page(*(shown("lines", FRAME, "x", y, caption=f"The {y} end.") for y in ("low", "high")))
    assert wardlight.figure(folder, "Figure 2").axes[0].get_ylabel() == "High"
    assert wardlight.figure(folder, "HIGH", folder / name).axes[0].get_ylabel() == "High"
    assert (folder / name).read_bytes().startswith(start)
    for which, cause in [("end", "more than one figure"), (3, "no figure 3. Give one of these numbers:\n  1  The low")]:
        with pytest.raises(wardlight.InputError, match=cause):
            wardlight.figure(folder, which)


def test_a_table_leaves_its_report_as_it_reads(page):
    frame = pl.DataFrame({"part": "A & B", "name": ["5% <x>"], "estimate": -0.5, "low": -1.0, "high": 0.0, "n": 3})
    shown_as = {"name": "Name", "estimate": "Value", "n": "Value"}
    folder = page('<p class="simulated">', table(frame, shown_as, group="part", formats=".1f", caption="A_b."))
    cells = wardlight.table(folder, 1, folder / "t.csv")
    assert cells.columns == ["Name", "Value", "Value (Value)"]
    assert cells.rows() == [("A & B", None, None), ("5% <x>", "\N{MINUS SIGN}0.5 (\N{MINUS SIGN}1.0 to 0.0)", "3")]
    assert pl.read_csv(folder / "t.csv", infer_schema=False).equals(cells)
    latex = find_exhibit(folder / "report.html", "table", "a_b").latex()
    assert r"\caption{Simulated data. A\_b.}" in latex
    assert r"5\% $<$x$>$ & $-$0.5 ($-$1.0 to 0.0) & 3 \\" in latex
    assert r"\multicolumn{3}{l}{\emph{A \& B}}" in latex and r"\begin{tabular}{lrr}" in latex


def test_latex_wraps_long_text_and_keeps_spanning_headings(page):
    frame = pl.DataFrame({"name": ["[a] " + "word " * 8], "cells": 1, "b": 2})
    shown_as = {"name": "Name", "cells": "White cells, 10⁹/L", "b": "B"}
    folder = page(table(frame, shown_as, spans={"cells": "Ours"}, caption="A."))
    latex = find_exhibit(folder / "report.html", "table", 1).latex()
    assert r"\multicolumn{1}{c}{} & \multicolumn{2}{c}{Ours} \\ \cmidrule(lr){2-3}" in latex
    assert r"White\\cells,\\10$^9$/L" in latex
    assert r"{@{}l@{}}{[}a] word" in latex and r"word\\word\end{tabular} & 1 & 2 \\" in latex


def test_a_flow_chart_counts_those_excluded_at_each_step(page):
    steps = pl.DataFrame({"step": ["All", "Adults", "Treated"], "left": [1200, 1150, 900]})
    figure = wardlight.figure(page(shown("flow", steps, "step", "left", caption="Flow.")), 1)
    texts = [text.get_text() for text in figure.axes[0].texts if text.get_text()]
    assert texts == ["All\nn = 1,200", "Adults\nn = 1,150", "50 excluded", "Treated\nn = 900", "250 excluded"]


def test_a_line_breaks_between_its_pieces():
    frame = pl.DataFrame({"x": [1, 1, 2, 2], "y": [0, 1, 0, 1], "draw": [1, 1, 2, 2]})
    [line] = figures.lines(frame, "x", "y", pieces="draw").axes[0].lines
    assert str(line.get_xdata().tolist()) == "[1.0, 1.0, nan, 2.0, 2.0]"
