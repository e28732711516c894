"""The manual's examples run, its commands exist, and its links lead somewhere."""

import importlib
import re
import runpy
import shlex
from pathlib import Path

import pytest
import tyro

from irisjax.cli import COMMANDS, program
from irisjax.data.names import read_names
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("checkpoints/*/README.md"))]
EXPERIMENTS = [path.stem for path in sorted(ROOT.glob("experiments/*.py")) if "def main(" in path.read_text("utf-8")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    """The words after `irisjax` in each line of the page's shell blocks that calls it."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    calls = (re.search(r"(?:^|[ /])irisjax ([a-z].*)", line) for line in lines)
    return [[word for word in shlex.split(call[1], comments=True) if word != "--distributed"] for call in calls if call]


@pytest.mark.processes
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_the_python_examples_run(page, vgg, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("irisjax.load_vgg", lambda name=None: vgg, raising=False)
    names = {}
    for block in blocks(page, "python"):
        exec(block, names)


def parses(function, words):
    def parsed(*arguments, **options):
        return "parsed"

    parsed.__wrapped__, parsed.__annotations__ = function, function.__annotations__
    return tyro.cli(parsed, args=words, config=program.PARSER_OPTIONS) == "parsed"


def test_every_command_in_the_manual_parses():
    found = [words for page in PAGES for words in commands(page)]
    assert len(found) > 10
    for words in found:
        length = 2 if words[0] == "train" else 1
        module = importlib.import_module(f"irisjax.cli.{COMMANDS[' '.join(words[:length])].module}")
        assert parses(getattr(module, words[length - 1]), words[length:])


def test_every_experiment_in_the_manual_parses():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    calls = re.findall(r"python -m experiments\.([a-z_]+)([^`\n]*)", text)
    assert len(calls) > 5
    for name, options in calls:
        assert parses(importlib.import_module(f"experiments.{name}").main, shlex.split(options, comments=True))


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_every_experiment_has_plain_help_with_an_example_that_parses(name, capsys):
    main = importlib.import_module(f"experiments.{name}").main
    example = re.search(rf"Example: python -m experiments.{name}(.*)", main.__doc__)
    assert parses(main, shlex.split(example[1]))
    with pytest.raises(SystemExit):
        tyro.cli(main, args=["--help"], config=program.PARSER_OPTIONS)
    text = " ".join(capsys.readouterr().out.replace("│", " ").split())
    assert not re.search(r"\{None|\(default: (None)?\)|options options", text)


@pytest.mark.processes
def test_the_checklist_for_publishing_works_as_written(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    render, anonymize, declare, audit, verify, export = commands(ROOT / "docs/publishing.md")
    assert [cli(*words).code for words in (render, anonymize)] == [0, 0]
    Path("shared/README.md").write_text("Four rendered people look about.")
    assert [cli(*words).code for words in (declare, audit, verify, export)] == [0, 0, 0, 0]
    before = read_names(Path("shared"))
    Path("rendered/videos/0003.mp4").unlink()
    assert [cli(*words).code for words in (anonymize, audit)] == [0, 0]
    assert read_names(Path("shared")) == [renaming for renaming in before if renaming.participant != "0003.mp4"]


@pytest.mark.parametrize(("file", "maker"), [("docs/reference.md", "reference"), ("irisjax/__init__.pyi", "stub")])
def test_the_reference_and_the_stub_are_those_of_the_public_names(file, maker):
    make = runpy.run_path(str(ROOT / "docs/make_reference.py"))[maker]
    assert (ROOT / file).read_text(encoding="utf-8") == make(), "run python docs/make_reference.py"


def test_links_lead_to_pages_and_headings():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
                assert anchor in slugs, f"{page.name}: {path}#{anchor}"
