"""Data sets, as lists of samples that read their pixels on demand."""

from irisjax.data.datasets.folders import identity_of, samples_of
from irisjax.data.datasets.gaze_labels import read_gaze
from irisjax.data.datasets.layouts import is_rendered, layout_of, open_dataset
from irisjax.data.datasets.rendered_eyes import FIRST_UNSEEN_PERSON, rendered
from irisjax.data.datasets.samples import Sample, content_key, samples_in_memory
from irisjax.data.datasets.splits import by_identity, draw_donors, limited, split_by_image, split_by_person

__all__ = [
    "FIRST_UNSEEN_PERSON",
    "Sample",
    "by_identity",
    "content_key",
    "draw_donors",
    "identity_of",
    "is_rendered",
    "layout_of",
    "limited",
    "open_dataset",
    "read_gaze",
    "rendered",
    "samples_in_memory",
    "samples_of",
    "split_by_image",
    "split_by_person",
]
