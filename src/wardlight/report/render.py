"""Render a template into one HTML file that needs no network.

A study's template extends `base.html` and fills the blocks `title` and `content`; each `<h2>` enters the contents.
It sees `headline`, `metrics`, `tables` and `about`, Polars as `pl`, and the helpers of `tables` and `figures`:

    {% extends "base.html" %}
    {% block title %}Bacteremia in the next 24 hours{% endblock %}
    {% block content %}
    <h2>Discrimination</h2>
    <p>AUROC was {{ number(metrics.test.auroc, ".3f") }}.</p>
    {{ lines(tables.roc, "fpr", "tpr", by="model", diagonal=true, caption="ROC curves on the test patients.") }}
    {% endblock %}

The style sheet has `<div class="row">` for figures side by side, `<p class="note">` and `<p class="warning">`, and
`<div class="cards"><p><b>0.81</b> AUROC</p></div>` for a few key figures.
"""

import re
from functools import cache, partial
from itertools import count
from pathlib import Path
from typing import Any

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from wardlight.report import figures, tables
from wardlight.report.exhibits import shown
from wardlight.studies.study import Findings


def write_report(path: Path, findings: Findings, about: Any) -> None:
    """Write a study's report. `about` holds study, question, protocol, seed, settings, versions and manifest."""
    write_page(
        path,
        findings.template,
        headline=findings.headline,
        metrics=findings.metrics,
        tables=findings.tables,
        about=about,
    )


def write_page(path: Path, template: str, **context: Any) -> None:
    """Write any template. One that is not a study's report extends `page.html` and fills `title` and `content`."""
    path.write_text(_numbered(_environment().get_template(template).render(context)), encoding="utf-8")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("wardlight.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["pl"] = pl
    environment.globals |= {name: getattr(tables, name) for name in tables.__all__}
    environment.globals |= {name: partial(shown, name) for name in figures.__all__}
    environment.filters |= {"number": tables.number, "with_contents": _with_contents}
    return environment


def _numbered(page: str) -> str:
    """Number the captions in the text itself, so that `wardlight figure` and `table` count as the reader does."""
    names, counts = {"caption": "Table", "figcaption": "Figure"}, {"caption": count(1), "figcaption": count(1)}
    return re.sub("<((?:fig)?caption)>", lambda tag: f"{tag[0]}<b>{names[tag[1]]} {next(counts[tag[1]])}.</b> ", page)


def _with_contents(content: Markup) -> Markup:
    """Put a list of links to its sections before the first of them."""
    links: list[str] = []

    def anchor(heading: re.Match[str]) -> str:
        name = heading[1] or f"section-{len(links) + 1}"
        links.append(f'<li><a href="#{name}">{heading[2]}</a></li>')
        return f'<h2 id="{name}">{heading[2]}</h2>'

    anchored = re.sub(r'<h2(?: id="([^"]+)")?>(.*?)</h2>', anchor, str(content), flags=re.DOTALL)
    contents = f'<nav aria-label="Contents"><ol>{"".join(links)}</ol></nav>' if len(links) > 2 else ""
    return Markup(anchored.replace("<h2 ", f"{contents}<h2 ", 1))
