"""The audit from end to end: pair the files, look at each, try to link them, judge, and write the report."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from irisjax import __version__
from irisjax.data.files import remove
from irisjax.data.media import probe
from irisjax.data.run_file import FORMAT, recorded_settings
from irisjax.errors import InputError, check_range
from irisjax.evaluation.attacks import Attack
from irisjax.evaluation.audit.linking import Lineup, Measures, attacks_on_measures
from irisjax.evaluation.audit.movements import movement_features
from irisjax.evaluation.audit.verdict import FileResult, judge
from irisjax.reports.audit_report import JSON_FILE, PAGE_FILE, AuditReport, CheckedFile, Exhibits, Note, write_report
from irisjax.reports.page import write_page
from irisjax.runs.work import work_folder
from irisjax.segmentation.segmenter import Segmenter
from irisjax.weights.matchers import load_matchers
from irisjax.weights.segmenters import load_segmenter
from irisjax.workflows.audit.containers import extras_in
from irisjax.workflows.audit.pairing import below
from irisjax.workflows.audit.pictures import examine_files, examiner_for
from irisjax.workflows.audit.study import Study
from irisjax.workflows.audit.table import read_table, table_name

RUN_SETTINGS = {"command": "audit"}  # nothing is kept between audits, so a folder serves again with any options
QUICK_MATCHERS = ("iriscode", "argus", "pupil-edge", "outlines", "picture")
VGG_MATCHERS = ("style", "cnn", "picture-style")


@dataclass(frozen=True)
class AuditOptions:
    """What the user may choose. `irisjax audit --help` explains each."""

    segmenter: str = "default"
    matchers: Sequence[str] = ()
    vgg: bool = False
    backbone: str | None = None
    retrain_steps: int = 0
    show_eyes: bool = False

    @property
    def matcher_names(self) -> list[str]:
        """The recognisers that try to tell people apart."""
        names = [*QUICK_MATCHERS, *self.matchers]
        if self.vgg:
            names += VGG_MATCHERS
        if self.retrain_steps:
            names.append("tuned-argus")
        return names


def _remove_report(out: Path) -> None:
    if recorded_settings(out) == {"format": FORMAT, **RUN_SETTINGS}:
        remove(out / PAGE_FILE)
        remove(out / JSON_FILE)


def _examine(study: Study, segmenter: Segmenter, lineup: Lineup) -> tuple[list[FileResult], Exhibits]:
    """Look at every picture and video, give the lineup its sample, and note what kept a file from a full check."""
    examiner = examiner_for(segmenter, study.enrolled)
    files = study.shared_files()
    exhibits = Exhibits(file_count=len(files))
    results = [FileResult(has_original=file.original is not None) for file in files]
    for number, tally in examine_files(examiner, files):
        results[number] = tally.result()
        exhibits.offer(number, tally)
        if provenance := study.tested.get(files[number].path):
            lineup.add(provenance, tally.shots)

    for file, result in zip(files, results, strict=True):
        if file.original is None:
            study.inventory.doubt(file.path, "it has no original")
        study.inventory.doubt(file.path, *file.problems)
        if result.frames and (extras := extras_in(file.path)):
            study.inventory.doubt(file.path, f"it also holds {' and '.join(extras)}")
    return results, exhibits


def _attack_table(study: Study) -> tuple[list[Attack], list[Attack]]:
    """Check `frames.csv`, and return the attacks on its geometry and those on its movements."""
    inventory = study.inventory
    if inventory.table is None:
        return [], []
    wanted = {table_name(below(path, inventory.root).as_posix()): path for path in study.tested}
    geometry: list[Measures] = []
    movements: list[Measures] = []
    try:
        for rows in read_table(inventory.table, set(map(table_name, study.output_names())), wanted):
            path = wanted[rows.file]
            measures = partial(Measures, study.tested[path], rows.side, probe(path).pixels)
            geometry.append(measures(rows.geometry))
            movements += map(measures, movement_features(rows.seconds, rows.gaze))
    except InputError as error:
        inventory.doubt(inventory.table, str(error))
        return [], []
    inventory.harmless[inventory.table] = "a table of the eyes' geometry"
    return attacks_on_measures("table", geometry), attacks_on_measures("movements", movements)


def _checked_file(study: Study, number: int, result: FileResult) -> CheckedFile:
    path = study.inventory.media[number]
    origin = study.origins.get(path)
    return CheckedFile(
        number=number + 1,
        file=study.shared_name(path),
        has_neutral_name=origin is not None and bool(study.inventory.settings.get("neutral_names")),
        original=None if origin is None else study.original_name(origin.original),
        matched_original=None if result.most_like is None else study.original_name(study.enrolled[result.most_like]),
        result=result,
    )


def _run(study: Study, options: AuditOptions) -> tuple[AuditReport, Exhibits]:
    names = options.matcher_names if study.tested else options.matchers  # a user's own are loaded to check them
    matchers = load_matchers(names, options.backbone, retrain_steps=options.retrain_steps)
    segmenter = load_segmenter(options.segmenter)
    lineup = Lineup(matchers)
    results, exhibits = _examine(study, segmenter, lineup)
    table_attacks, movements = _attack_table(study)
    attacks = lineup.attacks() + table_attacks

    inventory = study.inventory
    judgement = judge(
        results,
        attacks,
        scope=inventory.settings.get("scope"),
        unchecked=len(inventory.unchecked),
        forbidden=len(inventory.forbidden),
    )
    report = AuditReport(
        version=__version__,
        judgement=judgement,
        people=len({origin.participant for origin in study.origins.values()}),
        sittings=len({(origin.participant, origin.sitting) for origin in study.origins.values()}),
        files=[_checked_file(study, number, result) for number, result in enumerate(results)],
        harmless=[Note(study.shared_name(path), kind) for path, kind in inventory.harmless.items()],
        unchecked=[Note(study.shared_name(path), "; ".join(why)) for path, why in sorted(inventory.unchecked.items())],
        forbidden=[Note(study.shared_name(path), why) for path, why in inventory.forbidden.items()],
        originals_without_output=[study.original_name(path) for path in study.without_output],
        attacks=attacks,
        movements=movements,
        recognisers={matcher.name: matcher.description for matcher in matchers},
        anonymizer=inventory.settings,
        settings={"segmenter": segmenter.name, "matchers": [matcher.version for matcher in matchers]},
    )
    return report, exhibits


def audit(original: Path, anonymized: Path, out: Path, options: AuditOptions) -> AuditReport:
    """Audit a folder or file against its originals, write `report.html` and `report.json`, and return the report.

    An earlier report in `out` is removed first, so that it cannot be taken for this run's. No template is written.
    """
    _remove_report(out)
    check_range("--retrain-steps", options.retrain_steps, at_least=0)
    for path in (original, anonymized):
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
    with work_folder(out, RUN_SETTINGS, [original, anonymized]) as work:
        work.forget()  # a killed audit of release 0.2.0 left templates here
        report, exhibits = _run(Study(original, anonymized), options)
        write_report(out / JSON_FILE, report)
        write_page(out / PAGE_FILE, report, exhibits, show_originals=options.show_eyes)
    return report
