"""How surely the audit finds a disguised original, and how high unrelated irises score.

python -m benchmarks.audit --data DIR [--videos FILE...]
"""

from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
import tyro

from irisjax.data.datasets import open_dataset
from irisjax.data.media import Video
from irisjax.evaluation.audit.comparison import irises_of, seen_in
from irisjax.evaluation.audit.examiner import Examiner, Tally
from irisjax.evaluation.audit.irises import Enrolled, Iris, OriginalIndex, match_scores
from irisjax.evaluation.audit.pixels import thumbnail
from irisjax.evaluation.audit.stretches import FramePair, stretches_of
from irisjax.evaluation.audit.verdict import Verdict, judge
from irisjax.segmentation.segmenter import Segmenter
from irisjax.weights.segmenters import load_segmenter
from irisjax.workflows.anonymize_arrays import anonymize

Disguise = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def _warped(image: np.ndarray, degrees: float = 0.0, shift: Sequence[float] = (0, 0)) -> np.ndarray:
    height, width = image.shape
    affine = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1.0)
    affine[:, 2] += shift
    return cv2.warpAffine(image, affine, (width, height))


def _cropped(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    top, bottom = (rng.uniform(0.05, 0.25, 2) * image.shape[0]).astype(int)
    left, right = (rng.uniform(0.05, 0.25, 2) * image.shape[1]).astype(int)
    return image[top:-bottom, left:-right].copy()


def _scaled(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    factor = 2 ** rng.uniform(-1, 1)
    return cv2.resize(np.pad(image, ((0, 30), (40, 0))), None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)


def _compressed(image: np.ndarray) -> np.ndarray:
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 60])[1], cv2.IMREAD_GRAYSCALE)


DISGUISES: dict[str, Disguise] = {
    "shifted": lambda image, rng: _warped(image, shift=rng.uniform(-40, 40, 2).tolist()),
    "cropped": _cropped,
    "scaled": _scaled,
    "turned": lambda image, rng: _warped(image, rng.uniform(0, 360)),
    "mirrored": lambda image, rng: np.flip(image, int(rng.integers(2))).copy(),
    "inverted": lambda image, rng: 255 - image,
    "all at once, as JPEG": lambda image, rng: _compressed(
        255 - _scaled(_warped(_cropped(image, rng)[:, ::-1], rng.uniform(0, 360)), rng)
    ),
}


def _irises(segmenter: Segmenter, images: Sequence[np.ndarray]) -> list[list[Iris]]:
    found = segmenter.each_eye(images)
    return [irises_of(seen_in(image, eyes).open_eyes) for image, eyes in zip(images, found, strict=True)]


def _fails(examiner: Examiner, original: np.ndarray, number: int, output: np.ndarray) -> bool:
    tally = Tally(has_original=True)
    (look,) = examiner.examine(list(stretches_of([FramePair(original, output)])), [number], video=False)
    tally.add(look)
    return judge([tally.result()], [], scope=None).verdict == Verdict.FAIL


def _report(segmenter: Segmenter, name: str, images: Sequence[np.ndarray], tries: int, drawn_count: int) -> None:
    irises = _irises(segmenter, images)
    enrolled = [Enrolled(number, 0, thumbnail(image), irises[number]) for number, image in enumerate(images)]
    examiner = Examiner(segmenter, OriginalIndex(enrolled), lambda file, frame: images[file])
    rng = np.random.default_rng(0)
    print(f"\n{name}, {len(images)} pictures. Of {tries} tries, the audit fails it in its own file, and in another's:")
    for kind, disguise in DISGUISES.items():
        own = swapped = 0
        for number in rng.choice(len(images), tries).tolist():
            output = disguise(images[number], rng)
            other = (number + len(images) // 2) % len(images)
            own += _fails(examiner, images[number], number, output)
            swapped += _fails(examiner, images[other], other, output)
        print(f"  {kind:22} {own:3} {swapped:3}", flush=True)

    sources = [images[number % len(images)] for number in range(drawn_count)]
    drawn = [np.asarray(anonymize(image, scope="eye", key="benchmark", name=str(n))) for n, image in enumerate(sources)]
    gallery = [iris for each in irises for iris in each]
    scores = np.array([match_scores(iris, gallery) for each in _irises(segmenter, drawn) for iris in each])
    tail = ", ".join(f"{np.quantile(scores, 1 - 1 / count):.3f} by one in {count:,}" for count in (100, 1000, 10_000))
    print(f"  {scores.size:,} comparisons with drawn irises reach {tail}; at most {scores.max():.3f}")


def main(
    data: tuple[Path, ...] = (), videos: tuple[Path, ...] = (), pictures: int = 100, tries: int = 10, drawn: int = 100
) -> None:
    """Print the results for each data set and each video.

    Args:
        pictures: How many originals to take from each, spread evenly.
        tries: For each disguise.
        drawn: How many synthetic eyes to compare with all those originals.
    """
    segmenter = load_segmenter()
    for folder in data:
        samples = open_dataset(str(folder))
        chosen = samples[:: max(len(samples) // pictures, 1)][:pictures]
        _report(segmenter, str(folder), [sample.read()[0] for sample in chosen], tries, drawn)
    for path in videos:
        video = Video(path)
        wanted = range(0, video.frame_count, max(video.frame_count // pictures, 1))[:pictures]
        _report(segmenter, path.name, [frame.image for frame in video.frames(wanted)], tries, drawn)


if __name__ == "__main__":
    tyro.cli(main)
