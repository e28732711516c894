"""Iris code and Argus on every pair of a data set, and beside open-iris. Failures count as errors."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from flax import nnx

from benchmarks.common import open_iris, warm
from experiments.distort import random_rotation, warp_eye
from irisjax.cli import run
from irisjax.data.datasets import open_dataset
from irisjax.errors import InputError
from irisjax.eye import Eye
from irisjax.models.argus import Argus
from irisjax.recognition.matchers import ArgusMatcher, IrisCode, Matcher, Templates
from irisjax.recognition.scores import equal_error_rate, pair_scores, search_among
from irisjax.reports.tables import markdown
from irisjax.weights.matchers import load_matcher
from irisjax.weights.segmenters import load_segmenter
from irisjax.workflows.eyes import eyes_of

TURN_DEGREES = 20
IMPOSTOR_PAIRS = 8000  # open-iris would take many minutes over all
SEARCHED_TEMPLATES = 10_000


def rates(matcher: Matcher, probes: Templates, gallery: Templates, identities: Sequence[str]) -> dict[str, Any]:
    """Return the error rates in percent over all pairs of two sets of templates of the same pictures."""
    scores, _ = matcher.compare(probes, gallery)
    genuine, impostor = pair_scores(scores, identities)
    return {
        "unusable": np.count_nonzero(~probes.usable),
        "EER %": 100 * equal_error_rate(genuine, impostor),
        "rank-1 %": 100 * search_among(scores, identities).rank1,
        "FNMR at threshold %": 100 * np.mean(genuine < matcher.threshold),
        "FMR at threshold %": 100 * np.mean(impostor >= matcher.threshold),
    }


def beside_open_iris(python: Path, eyes: Sequence[Eye], identities: Sequence[str], rng: np.random.Generator) -> None:
    """Print the accuracy and speed of our iris code and of open-iris, on the same open eyes."""
    same = np.equal.outer(identities, identities)
    genuine = np.argwhere(np.triu(same, 1))
    impostor = rng.permutation(np.argwhere(np.triu(~same)))[:IMPOSTOR_PAIRS]
    pairs = np.vstack([genuine, impostor])
    theirs = open_iris(python, eyes, pairs)
    matcher = IrisCode()
    codes = matcher.codes(eyes)
    our_scores, _ = matcher.similarity(codes, codes)
    for name, scores in {"open-iris": theirs["scores"], "ours": our_scores[*pairs.T]}.items():
        error = equal_error_rate(*np.split(scores, [len(genuine)]))
        print(f"{name}: EER {error:.3%} on {len(genuine)} genuine and {len(impostor)} impostor pairs")

    their_encoding, their_comparison = theirs["seconds"]
    encoding = warm(matcher.codes, eyes) / len(eyes)
    print(
        f"encoding: open-iris {their_encoding * 1e3:.0f} ms; ours with unwrapping {encoding * 1e3:.2f} ms; "
        f"{their_encoding / encoding:.0f}x"
    )
    their_search = their_comparison * SEARCHED_TEMPLATES
    search = warm(matcher.similarity, codes[:1], codes[rng.integers(len(codes), size=SEARCHED_TEMPLATES)])
    print(
        f"{SEARCHED_TEMPLATES:,} templates: open-iris {their_search:.0f} s at its rate per pair; ours {search:.3f} s; "
        f"{their_search / search:.0f}x"
    )


def main(
    data: str = "rendered", matchers: tuple[str, ...] = ("iriscode", "argus"), open_iris_python: Path | None = None
) -> None:
    """Score the matchers with the given masks, with our segmenter, and with the probes turned at random.

    Args:
        data: A data set with masks.
        matchers: As `irisjax match --matcher` takes them. An untrained Argus is added.
        open_iris_python: The interpreter of an environment with open-iris 1.11.
    """
    samples = open_dataset(data)
    if any(sample.either_eye for sample in samples):
        raise InputError(f"{data}: does not tell a person's two eyes apart; use experiments.recognition")
    identities = [sample.identity for sample in samples]
    from_masks = list(eyes_of(samples, None))
    segmented = list(eyes_of(samples, load_segmenter()))
    rng = np.random.default_rng(0)
    turns = [random_rotation(TURN_DEGREES, rng) for _ in samples]
    turned = [warp_eye(eye, turn) if eye.outline else eye for eye, turn in zip(segmented, turns, strict=True)]

    by_name = {Path(name).name: load_matcher(name) for name in matchers}
    by_name["untrained Argus"] = ArgusMatcher(Argus(rngs=nnx.Rngs(0)))
    rows = []
    for name, matcher in by_name.items():
        given = matcher.encode(from_masks)
        ours = matcher.encode(segmented)
        cases = {
            "given masks": (given, given),
            "our segmenter": (ours, ours),
            f"turned up to {TURN_DEGREES}": (matcher.encode(turned), ours),
        }
        for case, (probes, gallery) in cases.items():
            rows.append({"matcher": name, "case": case, **rates(matcher, probes, gallery, identities)})
    print(markdown(rows))

    if open_iris_python is not None:
        outlined = [number for number, eye in enumerate(from_masks) if eye.outline]
        beside_open_iris(open_iris_python, [from_masks[n] for n in outlined], [identities[n] for n in outlined], rng)


if __name__ == "__main__":
    run(main)
