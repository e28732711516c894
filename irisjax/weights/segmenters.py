"""Loading segmenters."""

from functools import cache
from pathlib import Path
from typing import Any

from irisjax.errors import InputError
from irisjax.segmentation.networks import ADAPTERS
from irisjax.segmentation.segmenter import Segmenter
from irisjax.weights import store

KINDS = tuple(kind.__name__ for kind in ADAPTERS)


@cache
def _shipped() -> tuple[Any, dict[str, Any]]:
    """The package's own weights never change while it runs, so they are read once."""
    return store.load_model(store.shipped("segmenter"), *KINDS)


def _load(name: str | Path) -> tuple[Any, dict[str, Any]]:
    if name == "default":
        return _shipped()
    if name != "ritnet" and not Path(name).exists():
        raise InputError(f"{name}: no such segmenter; give default, ritnet or a path")
    from irisjax.weights.published import load_published

    return load_published(str(name), *KINDS)


def load_segmenter(name: str | Path = "default", layout: str | None = None) -> Segmenter:
    """Return a segmenter. A path is read anew at each call, so keep the result.

    Args:
        name: `default`, `ritnet` (downloaded once), a training run, a checkpoint, or a file of published weights.
        layout: The rows and columns of eyes in every picture, such as `1x2`. By default `each_eye` finds them.
    """
    model, notes = _load(name)
    return Segmenter(model, f"{type(model).__name__} {notes['digest']}", layout)
