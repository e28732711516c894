"""The samples of a data set as eyes, and as tables of features."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from irisjax.data.datasets import Sample
from irisjax.data.files import digest_of
from irisjax.errors import InputError
from irisjax.eye import Eye
from irisjax.parallel.cores import thread_map, weighed_chunks
from irisjax.runs.work import WorkFolder
from irisjax.segmentation.masks import from_mask
from irisjax.segmentation.segmenter import Segmenter
from irisjax.synth.render import portrait
from irisjax.weights.segmenters import load_segmenter

MASKS = "masks"  # in place of a segmenter's name: the data set's own
EYES_AT_ONCE = 512
PIXELS_AT_ONCE = 50e6


def segmenter_or_masks(name: str) -> Segmenter | None:
    """Return the segmenter of that name, or None for `masks`, which stands for a data set's own."""
    return None if name == MASKS else load_segmenter(name)


def version_of(segmenter: Segmenter | None) -> str:
    """Return a text that changes with the segmenter's weights."""
    return MASKS if segmenter is None else segmenter.name


def _eye_from_mask(sample: Sample) -> Eye:
    image, mask = sample.read()
    if mask is None:
        raise InputError(f"{sample.name}: has no mask; name a segmenter")
    return from_mask(image, mask)


def _image_of(sample: Sample) -> np.ndarray:
    image, _ = sample.read()
    return image


def eyes_of(samples: Sequence[Sample], segmenter: Segmenter | None) -> Iterator[Eye]:
    """Yield each sample's eye, as the segmenter finds it, or from the sample's own mask if there is no segmenter."""
    if segmenter is None:
        return thread_map(_eye_from_mask, samples)
    batches = weighed_chunks(thread_map(_image_of, samples), EYES_AT_ONCE, np.size, PIXELS_AT_ONCE)
    return chain.from_iterable(map(segmenter, batches))


def _rows_of(eyes: Sequence[Eye], describe: Callable[[list[Eye]], np.ndarray]) -> np.ndarray:
    """Return `describe`'s row for each open eye, and a row of NaN for each other."""
    is_open = np.array([eye.status == "open" for eye in eyes])
    if is_open.any():
        described = describe([eye for eye in eyes if eye.status == "open"])
    else:  # a stand-in gives the rows' shape and type
        described = describe([portrait(0).with_image(np.zeros_like(eyes[0].image))])[:0]
    rows = np.full((len(eyes), *described.shape[1:]), np.nan, described.dtype)
    rows[is_open] = described
    return rows


def feature_rows(
    work: WorkFolder,
    name: str,
    samples: Sequence[Sample],
    segmenter: Segmenter | None,
    describe: Callable[[list[Eye]], np.ndarray],
    key: Any = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return a table with a row for each sample, computed once, and which samples show an open eye.

    Args:
        work: Keeps the table until an image, a mask or the segmenter changes.
        name: The table's name in the work folder.
        samples: The images to describe.
        segmenter: As in `eyes_of`.
        describe: Gives a row of floats for each of some open eyes. The other samples' rows are NaN.
        key: Anything else that decides the rows and is not among the run's settings.
    """

    def compute(part: Sequence[Sample]) -> Iterator[np.ndarray]:
        eyes = eyes_of(part, segmenter)
        for batch in weighed_chunks(eyes, EYES_AT_ONCE, lambda eye: eye.image.size, PIXELS_AT_ONCE):
            yield from _rows_of(batch, describe)

    full_key = [digest_of([sample.pixels_key for sample in samples]), version_of(segmenter), key]
    table = work.remember_rows(name, full_key, samples, compute)
    first_values = table.reshape(len(table), -1)[:, 0]
    is_open = ~np.isnan(first_values)
    if not is_open.any():
        raise InputError(f"{samples[0].name}: neither here nor in any other image was an open eye found")
    return table, is_open
