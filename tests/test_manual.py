"""The manual's examples run, and what it names exists.

Each page runs from top to bottom in a folder of its own. Small simulated hospitals stand in for the reader's files, and
training is cut short. A command that needs a server of the reader's is only parsed.
"""

import re
import shlex
import shutil
import sys
import tomllib
from importlib import import_module
from pathlib import Path

import pytest
import typer
import uvicorn
from markdown_it import MarkdownIt

import wardlight
from wardlight import cli
from wardlight.sources.mapping import Mapping
from wardlight.studies import CUSTOM, STUDIES, find_study
from wardlight.studies.study import Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)

QUICK = {"models": "ridge", "resamples": 20, "folds": 2, "splits": 2, "subsamples": 5, "tasks": "intubation"}
QUICK |= {"windows": "6", "epochs": 1, "trials": 0, "members": 1, "window_days": 1, "experiments": False}
DOWNLOADS = ("export", "mimic-iv", "mimic-iv-3.1", "eicu-demo")
PLACEHOLDERS = {"SOURCE": "export", "NEW_EXPORT": "export", "RECORD": "record", "RUN": "run", "RUN...": "run"}
SETTINGS = {name: [p.settings for p in find_study(name).protocols.values()] for name in (*STUDIES, CUSTOM)}


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks(page):
    tokens = MarkdownIt().parse(text_of(page))
    return [(token.info or "sh", token.content) for token in tokens if token.type in ("fence", "code_block")]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?s)```.*?```", "", text_of(page)))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.fixture(scope="module")
def quick():
    resolve = Settings.resolve.__func__

    def quickly(cls, given):
        return resolve(cls, {key: value for key, value in QUICK.items() if key in cls.model_fields} | dict(given))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Settings, "resolve", classmethod(quickly))
        patch.setattr("wardlight.commands.demo.ADMISSIONS", 20)
        patch.setattr(uvicorn.Server, "run", lambda server, sockets: None)
        yield


@pytest.fixture(scope="module")
def files(tmp_path_factory, quick):
    """What a page may take for granted."""
    folder = tmp_path_factory.mktemp("manual")
    for name, admissions in {"record": 100, "larger": 600}.items():  # a run with figures needs more events
        wardlight.simulate(folder / f"{name}-source", admissions=admissions, seed=1, format="parquet", truth=False)
        wardlight.import_source(folder / f"{name}-source", folder / name)
    wardlight.train("vap", folder / "larger", folder / "run")
    shutil.copytree(folder / "record", folder / "other-record")
    wardlight.simulate(folder / DOWNLOADS[0], admissions=12, truth=False)
    for name in DOWNLOADS[1:]:
        shutil.copytree(folder / DOWNLOADS[0], folder / name)
    (folder / "challenge-2019").mkdir()
    for patient in range(6):
        lines = [f"{80 + hour}|60|1|{hour}|{int(hour > 8 and patient < 2)}\n" for hour in range(1, 13)]
        (folder / "challenge-2019" / f"p{patient}.psv").write_text(
            "HR|Age|Gender|ICULOS|SepsisLabel\n" + "".join(lines)
        )
    return folder


def run_command(words, monkeypatch):
    words = [PLACEHOLDERS.get(word, word) for word in words]
    if any("://" in word or word == "--cluster" for word in words):
        typer.main.get_command(cli.app).commands[words[0]].make_context(words[0], words[1:])
        return
    if "--to" in words and "--replace" not in words:  # some examples are alternatives, or make what a page is given
        shutil.rmtree(words[words.index("--to") + 1], ignore_errors=True)
    smaller = {"serve": ["--port", "0"], "simulate": ["--admissions", "30"]}.get(words[0], [])
    monkeypatch.setattr(sys, "argv", ["wardlight", *words, *smaller])
    with pytest.raises(SystemExit) as ending:
        cli.main()
    assert ending.value.code == 0, words


def run_shell(script, monkeypatch):
    for line in script.replace("\\\n", " ").splitlines():
        if found := re.match(r"(?:(\w+)=(\S+) )?wardlight (.*)", line):
            if found[1]:
                monkeypatch.setenv(found[1], found[2])
            run_command(shlex.split(re.sub(r"\[--.*?\]", "", found[3]), comments=True), monkeypatch)


@pages
def test_examples_run(page, files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "reader"))
    simulation, simulate = import_module("wardlight.simulation"), wardlight.simulate
    whole = simulation.simulate_hospital
    small = {"admissions": 30, "treated_stays": None}
    monkeypatch.setitem(vars(wardlight), "simulate", lambda to, **options: simulate(to, **options | small))
    monkeypatch.setattr(simulation, "simulate_hospital", lambda _, **options: whole(30, **options))
    names = {}
    for language, code in blocks(page):
        if language == "sh":
            run_shell(code, monkeypatch)
        elif language == "toml":
            Mapping.model_validate(tomllib.loads(code))
        elif language == "python":
            example = compile(code, page.name, "exec")
            if "import_source(" in code:
                shutil.rmtree("record")
                shutil.rmtree("run")
            if "cluster=" not in code:
                exec(example, names)
    if study := names.get("STUDY"):
        monkeypatch.setattr("wardlight.commands.train.find_study", lambda name: study)
        assert wardlight.train(study.name, "record", "new").metrics["cohort"]["cases"] > 5


@pages
def test_links_and_named_files_exist(page):
    text, broken = text_of(page), []
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        if not linked.exists() or (anchor and anchor not in anchors(linked)):
            broken.append(f"{target}#{anchor}")
    paths = re.findall(r"(?<![\w/>])(?:[a-z]+/)+(?:\w+\.(?:py|toml)\b|(?<=scripts/)\w+)", text)
    broken += [path for path in paths if not (ROOT / path).exists() and not (ROOT / "src/wardlight" / path).exists()]
    extras = tomllib.loads(text_of(ROOT / "pyproject.toml"))["project"]["optional-dependencies"]
    broken += [name for names in re.findall(r'"\.\[(.*?)\]"', text) for name in names.split(",") if name not in extras]
    assert broken == []


@pages
def test_documented_settings_exist_with_their_defaults(page):
    classes = SETTINGS.get(page.stem.partition("-")[0]) or [each for own in SETTINGS.values() for each in own]
    fields = [(name, field.default) for each in classes for name, field in each.model_fields.items()]
    text = text_of(page)
    assert set(re.findall(r'--set "?([a-z_]+)=', text)) <= {name for name, _ in fields}
    for table in re.findall(r"(?m)^\| Setting \| Default .*\n.*\n((?:\|.*\n)+)", text):
        for _, names, default, *_ in (row.split("|") for row in table.splitlines()):
            numbers = re.findall(r"(?:^ |, )([\d.]+(?:,\d{3})?)\b", default)
            for place, name in enumerate(re.findall(r"`(\w+)`", names)):
                defaults = [value for own, value in fields if own == name]
                assert defaults, name
                assert not numbers or float(numbers[place].replace(",", "")) in defaults, name


def test_every_setting_and_function_is_documented():
    manual = "".join(map(text_of, PAGES))
    names = {name for own in SETTINGS.values() for each in own for name in each.model_fields}
    assert [name for name in names if not re.search(f"`{name}[`=]", manual)] == []
    assert [name for name in wardlight.__all__ if name not in text_of(ROOT / "docs/api.md")] == []


def test_the_readme_links_to_every_page_or_to_one_that_does():
    def links(page):
        return {(page.parent / target).resolve() for target in re.findall(r"\]\(([^)#]+\.md)", text_of(page))}

    first = links(PAGES[0])
    assert set(PAGES[1:]) <= first.union(*map(links, first))
