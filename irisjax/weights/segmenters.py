"""Loading segmenters."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from irisjax.errors import InputError
from irisjax.models.unet import Detector
from irisjax.segmentation.networks import ADAPTERS
from irisjax.segmentation.segmenter import Segmenter
from irisjax.weights import store

Role = Literal["segmenter", "detector"]
KINDS = {"segmenter": tuple(kind.__name__ for kind in ADAPTERS), "detector": (Detector.__name__,)}


class Named(NamedTuple):
    """A model, with its kind and checksum."""

    model: Any
    name: str


def _named(model: Any, notes: Mapping[str, object]) -> Named:
    return Named(model, f"{type(model).__name__} {notes['digest']}")


@cache
def _shipped(role: Role) -> Named:
    """The package's own weights never change while it runs, so they are read once."""
    return _named(*store.load_model(store.shipped(role), *KINDS[role]))


def load_network(name: str | Path, *roles: Role) -> Named:
    """Return a network for one of the roles, named as for `load_segmenter`. `default` is the first role's."""
    if name == "default":
        return _shipped(roles[0])
    if name != "ritnet" and not Path(name).exists():
        raise InputError(f"{name}: no such {roles[0]}; give default, ritnet or a path")
    from irisjax.weights.published import load_published

    return _named(*load_published(str(name), *(kind for role in roles for kind in KINDS[role])))


def load_segmenter(name: str | Path = "default", layout: str | None = None) -> Segmenter:
    """Return a segmenter. A path is read anew at each call, so keep the result.

    Args:
        name: `default`, `ritnet` (downloaded once), a training run, a checkpoint, or a file of published weights. It
            takes the place of the shipped network that labels eyes or, if it holds a detector, of the shipped detector.
        layout: The rows and columns of eyes in every picture, such as `1x2`. By default `each_eye` finds them.
    """
    given = load_network(name, "segmenter", "detector")
    is_detector = isinstance(given.model, Detector)
    labeller, detector = (_shipped("segmenter"), given) if is_detector else (given, _shipped("detector"))
    return Segmenter(labeller.model, detector.model, f"{labeller.name}, {detector.name}", layout)
