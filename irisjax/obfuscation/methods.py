"""The obfuscation methods of the benchmark paper, and the anonymiser, behind one interface.

A `Method` takes open eyes, with a donor and a seed for each, and returns their 8-bit pictures. To add one, write a
pure JAX function of one iris, wrap it with `on_iris`, and name it in `workflows/methods.py`.
"""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from irisjax.errors import check_range
from irisjax.eye import Eye, to_uint8
from irisjax.obfuscation import filters
from irisjax.obfuscation.windows import (
    Iris,
    Method,
    checked,
    donor_strip,
    eye_by_eye,
    on_host,
    on_iris,
    replace_iris,
    wrapped,
)
from irisjax.ops.filters import blur_reach
from irisjax.segmentation.crops import check_eyes

if TYPE_CHECKING:
    from irisjax.anonymizer.table import Scope
    from irisjax.models.style_network import StyleNetwork
    from irisjax.models.vgg import VGG

__all__ = ["Iris", "Method", "donor_strip", "on_iris"]

LARGEST_VALUE = 100  # of a sigma or a factor
MOST_STEPS = 100_000
FIRST_EXPERIMENT_SEED = 2**64  # beyond the seeds of rendered people, so a redrawn iris is none of theirs


def blur(sigma: float = 3.0) -> Method:
    """Return the method that blurs the iris by a Gaussian of `sigma` pixels."""
    check_range("blur's sigma", sigma, above=0, at_most=LARGEST_VALUE)
    return on_host(lambda window, seed: filters.blurred(window, sigma), margin=max(blur_reach(sigma), 1))


def noise(sigma: float = 0.1) -> Method:
    """Return the method that adds Gaussian noise to the iris. A `sigma` of 1 is the range from black to white."""
    check_range("noise's sigma", sigma, above=0, at_most=LARGEST_VALUE)
    return on_host(lambda window, seed: filters.noisy(window, sigma, seed), margin=1)


def downsample(factor: float = 3.0) -> Method:
    """Return the method that lowers the iris's resolution by `factor`."""
    check_range("downsample's factor", factor, above=1, at_most=LARGEST_VALUE)
    return on_host(lambda window, seed: filters.pixelated(window, factor))


def rubber_sheet() -> Method:
    """Return the method that stretches the donor's texture between the subject's pupil and limbus."""

    def treat(eye: Eye, strip: np.ndarray) -> np.ndarray:
        return replace_iris(eye, margin=1, make=lambda box: wrapped(strip, eye.open_outline, eye.image.shape, box))

    def method(eyes: Sequence[Eye], donors: Sequence[Eye], seeds: Sequence[int]) -> list[np.ndarray]:
        check_eyes("donors", donors)
        strip_of = cache(lambda donor: to_uint8(donor_strip(donor)))
        return list(map(treat, eyes, map(strip_of, donors)))

    return checked(method)


def style_transfer(vgg: "VGG", steps: float | None = None, **options: Any) -> Method:
    """Return the method that gives the iris its donor's style. The `options` are those of `stylize`."""
    from irisjax.transfer.pipeline import Stylizer

    check_range("style-transfer's steps", steps, at_least=1, at_most=MOST_STEPS)
    stylizer = Stylizer(vgg, steps=None if steps is None else int(steps), **options)

    def method(eyes: Sequence[Eye], donors: Sequence[Eye], seeds: Sequence[int]) -> list[np.ndarray]:
        images, _ = stylizer(eyes, donors)
        return images

    return checked(method)


def fast_style_transfer(network: "StyleNetwork") -> Method:
    """Return the method that gives the iris its donor's style in one pass of a network."""
    from irisjax.transfer.one_pass import FastStylizer

    stylizer = FastStylizer(network)
    return checked(lambda eyes, donors, seeds: stylizer(eyes, donors))


def redraw(scope: "Scope" = "eye") -> Method:
    """Return the anonymiser as a method. Its seeds make experiments repeatable; `irisjax anonymize`'s are secret."""
    from irisjax.anonymizer.sitting import redraw_eyes

    return eye_by_eye(lambda eye, donor, seed: redraw_eyes([eye], FIRST_EXPERIMENT_SEED + int(seed), scope).image)


def chain(*methods: Method) -> Method:
    """Return the method that applies these in turn, each with a seed of its own."""
    if len(methods) == 1:
        return methods[0]

    def method(eyes: Sequence[Eye], donors: Sequence[Eye], seeds: Sequence[int]) -> list[np.ndarray]:
        for number, step in enumerate(methods):
            images = step(eyes, donors, [(int(seed) + number) % 2**32 for seed in seeds])
            eyes = [eye.with_image(image) for eye, image in zip(eyes, images, strict=True)]
        return [eye.image for eye in eyes]

    return checked(method)
