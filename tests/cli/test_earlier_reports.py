"""A folder with a report of an earlier release serves again, and that report is kept.

Each release wrote its archive, from rendered eyes and with the tests' narrow VGG. Release 0.2.0 ran:

    irisjax audit in named -o audit --backbone vgg.safetensors --retrain-steps 1
    python -m experiments.obfuscation --data eyes --backbone vgg.safetensors --side 32 --epochs 1 --retrain-steps 0

The benchmark's figures and work were left out, for their size. Release 0.3.0 ran `irisjax audit in shared -o audit`.
"""

import json
import shutil
import stat
from pathlib import Path

import pytest

from experiments import obfuscation
from irisjax.cli import run
from tests.compiling import unoptimised_compilation  # noqa: F401
from tests.conftest import person, save


@pytest.fixture(autouse=True)
def old_reports(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("reports-0.2.0.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)


def report_files(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("[!.]*.*") if path.name != "run.json"}


def format_of(path):
    return json.loads(Path(path).read_text())["format"]


@pytest.mark.parametrize("release", ["0.2.0", "0.3.0"])
def test_an_audit_keeps_the_old_report_where_it_cannot_pass_for_the_new_one(cli, release):
    shutil.rmtree("audit")
    shutil.unpack_archive(Path(__file__).with_name(f"reports-{release}.zip"))
    before = report_files("audit")
    picture = save(Path("eye.png"), person(0).image)
    assert cli("audit", "mistyped", picture, "-o", "audit").code == 2
    assert report_files("audit") == {} and report_files("audit/earlier-1") == before
    assert cli("audit", picture, shutil.copy(picture, "copy.png"), "-o", "audit").code == 1
    assert format_of("audit/report.json") == format_of("audit/run.json") == 3
    assert report_files("audit/earlier-1") == before and len(before) == 2
    assert stat.S_IMODE(Path("audit/earlier-1").stat().st_mode) == 0o700


def test_the_benchmark_measures_anew_and_keeps_the_old_tables(backbone):
    before = report_files("benchmark")
    for number in range(3):
        for shot in range(3):
            save(Path(f"eyes/{number}/{shot}.png"), person(number, shot).image)
    options = "-o benchmark --data eyes --side 32 --epochs 1 --retrain-steps 0 --methods blur:2 --matchers outlines"
    with pytest.raises(SystemExit) as stop:
        run(obfuscation.main, [*options.split(), "--backbone", str(backbone)])
    assert stop.value.code == 0
    assert format_of("benchmark/results.json") >= 2 and format_of("benchmark/run.json") == 3
    assert report_files("benchmark/earlier-1") == before and len(before) == 3
