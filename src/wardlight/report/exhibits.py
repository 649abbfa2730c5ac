"""A report's figures and tables, taken out of it again for a paper.

Each figure carries its `Recipe` as JSON, so it can be drawn afresh in any format from the report alone.
"""

import html
import inspect
import io
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from xml.etree import ElementTree

import polars as pl
from markupsafe import Markup
from matplotlib.figure import Figure
from pydantic import BaseModel

from wardlight.errors import InputError
from wardlight.report import figures
from wardlight.report.canvas import GREY, Options, save
from wardlight.report.latex import latex_table, text_of
from wardlight.report.tables import nothing_to_show

_ELEMENTS = {"figure": r"<figure>.*?</figure>", "table": r"<table>\s*<caption>.*?</table>"}
_CAPTION = r"<(?:fig)?caption>(.*?)(?:<button|</(?:fig)?caption>)"


class Recipe(BaseModel, frozen=True):
    kind: Literal["bars", "boxes", "flow", "forest", "histogram", "lines", "points"]
    data: dict[str, list[Any]]
    arguments: dict[str, Any]

    def draw(self) -> Figure | None:
        figure: Figure | None = getattr(figures, self.kind)(pl.DataFrame(self.data), **self.arguments)
        return figure


def shown(kind: Any, frame: pl.DataFrame, *columns: Any, **options: Any) -> Markup:
    """One of `figures` with its caption, as inline SVG whose text can be edited."""
    caption = options.get("caption", "")
    if (figure := getattr(figures, kind)(frame, *columns, **options)) is None:
        return nothing_to_show(caption, options.get("empty", Options.empty))
    call = inspect.signature(getattr(figures, kind)).bind(frame, *columns, **options)
    call.apply_defaults()
    arguments = {name: value for name, value in call.arguments.items() if name not in ("frame", "options")} | options
    named = [name for value in arguments.values() for name in (value if isinstance(value, tuple | list) else [value])]
    data = {column.name: column.to_list() for column in frame if column.name in named}
    recipe = Recipe(kind=kind, data=data, arguments=arguments).model_dump_json()
    recipe = recipe.replace("<", r"\u003c").replace(">", r"\u003e").replace("&", r"\u0026")
    text = io.StringIO()
    save(figure, text, "svg")
    # Group ids would repeat from figure to figure, and the style element would restyle the whole page.
    svg = re.sub(r'(?<=<g) id="[^"]*"|<style.*?</style>', "", text.getvalue().partition("<svg")[2])
    return Markup(
        '<figure><svg role="img" aria-label="{0}" stroke-linejoin="round"{1}'
        '<script type="application/json">{2}</script>'
        '<figcaption>{0} <button type="button" class="save">Save as SVG</button></figcaption></figure>'
    ).format(caption, Markup(svg), Markup(recipe))


@dataclass(frozen=True)
class Exhibit:
    element: str
    caption: str  # without its number
    simulated: bool

    def figure(self) -> Figure:
        recipe = re.findall(r'<script type="application/json">(.*?)</script>', self.element)[0]
        figure = Recipe.model_validate_json(recipe).draw()
        assert figure  # one with nothing to draw is not in a report
        if self.simulated:
            figure.supxlabel("Simulated data", x=0.99, ha="right", size="small", color=GREY)
        return figure

    def cells(self) -> pl.DataFrame:
        """The table as it reads. A subheading is a row with only its first cell."""
        table = ElementTree.fromstring(self.element)
        names: list[str] = []
        for parts in zip(*map(_texts, table.findall("thead/tr")), strict=True):
            name = " ".join(filter(None, parts)) or " "
            while name in names:
                name = f"{name} ({names[-1]})"  # as in "Published (AUPRC)"
            names.append(name)
        rows = [_texts(row)[: len(row)] + [None] * (len(names) - len(row)) for row in table.findall("tbody/tr")]
        return pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row")

    def latex(self) -> str:
        return latex_table(ElementTree.fromstring(self.element), "Simulated data. " * self.simulated + self.caption)


def find_exhibit(report: Path, kind: Literal["figure", "table"], which: int | str) -> Exhibit:
    """By its number in the report, or by words that only its caption has."""
    if not report.is_file():
        raise InputError(f"There is no report at {report}. Give a folder made by `train` or `evaluate`.")
    page = report.read_text(encoding="utf-8", errors="replace")
    elements = re.findall(_ELEMENTS[kind], page, re.DOTALL)
    captions = [_plain(re.findall(_CAPTION, element, re.DOTALL)[0]).partition(". ")[2] for element in elements]
    if numbered := re.fullmatch(rf"(?i)(?:{kind} )?(\d+)", str(which)):
        found = [place for place in range(len(elements)) if place + 1 == int(numbered[1])]
    else:
        found = [place for place, caption in enumerate(captions) if str(which).lower() in caption.lower()]
    if len(found) != 1:
        listed = "".join(f"\n{number:>3}  {caption[:90]}" for number, caption in enumerate(captions, 1))
        advice = f"Give one of these numbers:{listed}" if listed else "The report says why it has none."
        raise InputError(f"{report} has {'more than one' if found else 'no'} {kind} {which!r}. {advice}")
    caption = captions[found[0]]  # one that begins "Published" is of other people's real results
    return Exhibit(elements[found[0]], caption, '<p class="simulated">' in page and not caption.startswith("Published"))


def _plain(markup: str) -> str:
    return " ".join(html.unescape(re.sub("<[^>]*>", "", markup)).split())


def _texts(row: ElementTree.Element) -> list[str]:
    return [text_of(cell) for cell in row for _ in range(int(cell.get("colspan", 1)))]
