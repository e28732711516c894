from dataclasses import replace

import pytest

from irisjax.evaluation.attacks import Attack, Attacker, Histogram
from irisjax.evaluation.audit.linking import MAX_SITTINGS, choose_files
from irisjax.evaluation.audit.verdict import FileResult, judge, outcome_of
from irisjax.evaluation.trials import Provenance
from irisjax.recognition.matchers import Place, Sees
from irisjax.reports.audit_report import AuditReport, CheckedFile, Exhibits, Note
from irisjax.reports.page import write_page

CLEAN = FileResult(frames=1, frames_examined=1, eyes=1, own_score=0.6, any_score=0.62)
SKIN = replace(CLEAN, surroundings_copies=1)


def attack(sees=Sees.SHAPE, rank1=0.05, eer=0.5, p_value=0.5, people=20, sittings=60):
    return Attack(
        matcher="outlines",
        sees=sees,
        place=Place.OWN,
        attacker=Attacker.AWARE,
        rank1=rank1,
        rank1_interval=(0, 1),
        chance=1 / people,
        eer=eer,
        eer_interval=(0, 1),
        p_value=p_value,
        people=people,
        sittings=sittings,
        probes=sittings,
        scores=Histogram([0, 1, 2], [0.2, 0.8], [0.8, 0.2]),
    )


LINKS = attack(rank1=0.9, eer=0.05, p_value=1e-4)
BY_TEXTURE = replace(LINKS, matcher="iriscode", sees=Sees.TEXTURE)
CASES = [
    # files, attacks, unchecked, scope; then the verdict, the iris and the linking
    ([CLEAN], [], 0, None, "pass", "not found", "cannot tell"),
    ([CLEAN], [attack()], 0, "person", "pass", "not found", "not found"),
    ([FileResult(frames=1)], [], 0, None, "pass", "not found", "cannot tell"),
    ([CLEAN], [attack()], 1, "person", "not enough evidence", "not found", "not found"),
    ([], [], 0, None, "not enough evidence", "cannot tell", "cannot tell"),
    ([FileResult()], [], 0, None, "not enough evidence", "cannot tell", "cannot tell"),
    ([replace(CLEAN, has_original=False)], [], 0, None, "not enough evidence", "cannot tell", "cannot tell"),
    ([CLEAN, replace(CLEAN, own_score=0.8)], [], 0, "iris", "fail", "found", "cannot tell"),
    ([replace(CLEAN, any_score=0.74)], [], 0, None, "fail", "found", "cannot tell"),
    ([replace(CLEAN, any_score=0.74, threshold=0.75)], [], 0, None, "pass", "not found", "cannot tell"),
    ([replace(CLEAN, averaged_score=0.8)], [], 0, None, "fail", "found", "cannot tell"),
    ([replace(CLEAN, any_score=0.8, has_original=False)], [], 1, None, "fail", "found", "cannot tell"),
    ([replace(CLEAN, iris_copies=1)], [], 0, "iris", "fail", "found", "cannot tell"),
    ([replace(CLEAN, picture_copies=1)], [], 0, "iris", "fail", "found", "cannot tell"),
    ([replace(SKIN, doubtful_copies=1)], [], 0, "iris", "fail", "found", "found"),
    ([replace(SKIN, surroundings_copies=50, doubtful_copies=4)], [], 0, "iris", "pass", "not found", "found"),
    ([CLEAN], [replace(BY_TEXTURE, attacker=Attacker.UNAWARE)], 0, "eye", "fail", "found", "cannot tell"),
    ([CLEAN], [BY_TEXTURE], 0, "eye", "pass", "not found", "found"),
    (
        [CLEAN],
        [replace(BY_TEXTURE, matcher="argus", attacker=Attacker.UNAWARE)],
        0,
        "eye",
        "pass",
        "not found",
        "found",
    ),
    ([CLEAN], [BY_TEXTURE], 0, None, "fail", "not found", "found"),
    ([CLEAN], [attack(), LINKS], 0, None, "fail", "not found", "found"),
    ([CLEAN], [LINKS], 1, "person", "fail", "not found", "found"),
    ([CLEAN], [LINKS], 0, "eye", "pass", "not found", "found"),
    ([SKIN], [LINKS], 0, "iris", "pass", "not found", "found"),
    ([SKIN], [], 0, "eye", "fail", "not found", "found"),
    ([SKIN], [], 0, None, "fail", "not found", "found"),
    (
        [CLEAN],
        [attack(rank1=1, eer=0, p_value=1 / 3, people=2, sittings=4)],
        0,
        None,
        "pass",
        "not found",
        "cannot tell",
    ),
    ([CLEAN], [attack(rank1=1, eer=0, p_value=2e-4, people=4, sittings=12)], 0, None, "fail", "not found", "found"),
]


@pytest.mark.parametrize(("files", "attacks", "unchecked", "scope", "verdict", "iris", "linking"), CASES)
def test_the_verdict_and_its_page(files, attacks, unchecked, scope, verdict, iris, linking, tmp_path):
    judgement = judge(files, attacks, scope=scope, unchecked=unchecked)
    assert (judgement.verdict, judgement.iris, judgement.linking) == (verdict, iris, linking)

    report = AuditReport(
        version="1",
        judgement=judgement,
        people=1,
        sittings=1,
        files=[CheckedFile(1, "alice.png", False, "alice.jpg", None, file) for file in files],
        harmless=[],
        unchecked=[Note("alice.txt", "<b>odd")] * unchecked,
        forbidden=[],
        originals_without_output=["alice-2.png"],
        attacks=attacks,
        movements=[],
        recognisers={},
        anonymizer={"scope": scope} if scope else {},
        settings={"segmenter": "UNet", "matchers": []},
    )
    write_page(tmp_path / "page.html", report, Exhibits(len(files)))
    page = (tmp_path / "page.html").read_text()
    assert f"<h1>{verdict.capitalize()}" in page
    assert "alice" not in page and "<b>odd" not in page
    assert ("These files are not anonymous" in page) == judgement.linking_allowed


def test_a_forbidden_file_fails():
    assert judge([CLEAN], [], scope="person", unchecked=1, forbidden=1).verdict == "fail"


@pytest.mark.parametrize(
    ("tried", "among", "outcome"),
    [
        (attack(rank1=0.3, p_value=0.001), 1, "identifies"),
        (attack(rank1=0.3, p_value=0.001), 20, "not shown to beat guessing"),
        (attack(rank1=0.07, eer=0.3, p_value=1e-4), 20, "identifies"),
        (attack(rank1=0.07, eer=0.45, p_value=1e-4), 20, "slightly better than guessing"),
        (attack(rank1=1, p_value=1 / 105, people=4, sittings=8), 1, "too few to tell"),
    ],
)
def test_an_attack_must_beat_luck_by_much(tried, among, outcome):
    assert outcome_of(tried, among) == outcome


def test_only_people_with_two_unlinked_sittings_are_tested():
    def files(sittings, link=None):
        return [Provenance("eye", person, sitting, link) for person in "ab" for sitting in sittings]

    assert choose_files(files([0, 0])) == []
    assert choose_files(files([0, 1], link="one synthetic person")) == []
    assert choose_files([*files([0, 1]), Provenance("eye", "c", 0)]) == [0, 1, 2, 3]
    assert len(choose_files(files(range(50)))) == 2 * MAX_SITTINGS
