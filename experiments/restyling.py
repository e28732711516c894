"""Style transfer as rows of the benchmark, one for each count of steps."""

import time
from collections.abc import Sequence
from typing import Any

from irisjax.eye import Eye
from irisjax.models.vgg import VGG
from irisjax.transfer.pipeline import Stylizer
from irisjax.weights.published import describe_backbone
from irisjax.workflows.treatments import Treated, Treatment


def restyling_treatment(name: str, vgg: VGG, counts: Sequence[int], **options: Any) -> Treatment:
    """Return the row `name:count` of style transfer for each count of steps. They share one optimisation and its time.

    The options are `Stylizer`'s. The result is pinned, since an accelerator need not repeat an optimisation exactly.
    With an `extra_loss`, give it a `version` that changes with that.
    """
    stylizer = Stylizer(vgg, steps=max(counts), keep=counts, **options)

    def apply(eyes: Sequence[Eye], donors: Sequence[Eye], seeds: Sequence[int]) -> list[Treated]:
        start = time.perf_counter()
        _, transfer = stylizer(eyes, donors)
        seconds_per_step = (time.perf_counter() - start) / max(counts)
        return [
            Treated(list(images), seconds_per_step * count) for count, images in zip(counts, transfer.kept, strict=True)
        ]

    names = tuple(f"{name}:{count}" for count in counts)
    version = [describe_backbone(vgg), {option: value for option, value in options.items() if option != "extra_loss"}]
    return Treatment(names, apply, has_donor=True, version=version, is_pinned=True)
