"""`match`, `enroll` and `identify`."""

from pathlib import Path
from typing import Annotated

from tyro.conf import Positional, arg

from irisjax.cli.options import Backbone, Layout, OutFile, OutTable, SegmenterName
from irisjax.data.files import to_json
from irisjax.errors import check_range
from irisjax.weights.matchers import load_matcher
from irisjax.weights.segmenters import load_segmenter
from irisjax.workflows import recognise
from irisjax.workflows.options import NO_HINT, Flag

MatcherName = Annotated[
    str, arg(metavar="NAME|RUN", help="iriscode, argus, style, cnn, a trained Argus, or your own module.function.")
]
Threshold = Annotated[
    float | None, NO_HINT, arg(help="The least score that is a match. By default, the matcher's own.")
]


def _check_threshold(threshold: float | None) -> None:
    check_range("--threshold", threshold, at_least=-1, at_most=1)


def _sentence(comparison: recognise.Comparison) -> str:
    if comparison.unusable:
        return "unusable: " + "; ".join(f"{path}: {problem}" for path, problem in comparison.unusable.items())
    text = f"{comparison.decision}: score {comparison.score:.3f}, "
    text += f"threshold {comparison.threshold:g}, by {comparison.matcher}"
    if comparison.rotation is not None:
        text += f"; B is turned {comparison.rotation:.1f} degrees clockwise"
    return text


def match(
    a: Annotated[Positional[Path], arg(metavar="A", help="A picture of an eye.")],
    b: Annotated[Positional[Path], arg(metavar="B", help="The picture to compare it with.")],
    matcher: MatcherName = "iriscode",
    threshold: Threshold = None,
    segmenter: SegmenterName = "default",
    layout: Layout = None,
    backbone: Backbone = None,
    json: Flag = False,
) -> int:
    """Say whether two pictures show the same iris, and how far B is turned clockwise from A.

    Of several eyes, the pair that is most alike counts. The exit status is 0 for either decision, and 1 if a picture
    is unusable.

    Example: irisjax match monday.png tuesday.png

    Args:
        json: Print the result as JSON.
    """
    _check_threshold(threshold)
    model = load_matcher(matcher, backbone)
    threshold = model.threshold if threshold is None else threshold
    comparison = recognise.compare_files(a, b, model, load_segmenter(segmenter, layout), threshold)
    print(to_json(comparison._asdict()) if json else _sentence(comparison))
    return len(comparison.unusable)


def enroll(
    gallery: Annotated[Positional[Path], arg(metavar="GALLERY", help="A folder with a subfolder for each known eye.")],
    out: OutFile,
    matcher: MatcherName = "iriscode",
    segmenter: SegmenterName = "default",
    layout: Layout = None,
    backbone: Backbone = None,
) -> int:
    """Save a gallery's templates for `irisjax identify`. They are biometric data.

    Example: irisjax enroll people -o gallery.npz
    """
    return recognise.enrol(gallery, out, matcher, backbone, load_segmenter(segmenter, layout))


def identify(
    probes: Annotated[Positional[Path], arg(metavar="PROBES", help="A picture, or a folder of pictures.")],
    gallery: Annotated[
        Positional[Path],
        arg(metavar="GALLERY", help="A folder with a subfolder for each known eye, or a file from enroll."),
    ],
    out: OutTable,
    matcher: MatcherName = "iriscode",
    threshold: Threshold = None,
    segmenter: SegmenterName = "default",
    layout: Layout = None,
    backbone: Backbone = None,
) -> int:
    """Find who in GALLERY is most like each picture in PROBES, and write that to a CSV file.

    Example: irisjax identify unknown gallery.npz -o found.csv
    """
    _check_threshold(threshold)
    return recognise.identify(
        probes,
        gallery,
        out,
        matcher_name=matcher,
        backbone=backbone,
        segmenter=load_segmenter(segmenter, layout),
        threshold=threshold,
    )
