"""What the benchmark does to pictures: nothing, an obfuscation method, or style transfer stopped at several counts."""

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from irisjax.data.plugins import load_plugin
from irisjax.eye import Eye
from irisjax.models.vgg import VGG
from irisjax.transfer.pipeline import EyeLoss, Stylizer
from irisjax.workflows.methods import METHODS, method_names, needs_donor, parse_method


class Treated(NamedTuple):
    """Some treated 8-bit pictures, and how long they took together."""

    images: list[np.ndarray]
    seconds: float


class Treatment(NamedTuple):
    """One or more rows of the benchmark, which are computed together.

    Attributes:
        names: The rows' names.
        apply: Takes open eyes, with a donor and a seed for each, and returns the result for each row.
        version: All that decides the pictures apart from the names, the release and the run's settings.
        has_donor: Whether the donors matter. If not, `apply` is given the eyes themselves.
    """

    names: tuple[str, ...]
    apply: Callable[[Sequence[Eye], Sequence[Eye], Sequence[int]], list[Treated]]
    version: Any = None
    has_donor: bool = False


UNTOUCHED = Treatment(("original",), lambda eyes, donors, seeds: [Treated([eye.image for eye in eyes], 0.0)])


def method_treatment(text: str, **style_options: Any) -> Treatment:
    """Return the row of the method that `parse_method` makes of these arguments. Editing a user's method renews it."""
    method = parse_method(text, **style_options)
    versions = [load_plugin(name).version for name in method_names(text) if name not in METHODS]

    def apply(eyes: Sequence[Eye], donors: Sequence[Eye], seeds: Sequence[int]) -> list[Treated]:
        start = time.perf_counter()
        images = method(eyes, donors, seeds)
        return [Treated(images, time.perf_counter() - start)]

    return Treatment((text,), apply, versions, needs_donor(text))


def restyling_treatment(
    vgg: VGG, counts: Sequence[int], *, beta: float, side: int, extra_loss: EyeLoss | None = None
) -> Treatment:
    """Return a row of style transfer for each count of steps. They share one optimisation, and its time.

    The options are those of `stylize`. With an `extra_loss`, give the result a `version` that changes with it.
    """
    stylizer = Stylizer(vgg, beta=beta, steps=max(counts), keep=counts, side=side, extra_loss=extra_loss)

    def apply(eyes: Sequence[Eye], donors: Sequence[Eye], seeds: Sequence[int]) -> list[Treated]:
        start = time.perf_counter()
        _, transfer = stylizer(eyes, donors)
        seconds_per_step = (time.perf_counter() - start) / max(counts)
        return [Treated(images, seconds_per_step * count) for count, images in zip(counts, transfer.kept, strict=True)]

    return Treatment(tuple(f"style-transfer:{count}" for count in counts), apply, beta, has_donor=True)
