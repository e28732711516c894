"""Obfuscation methods by name, as `--method` takes them."""

import inspect
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from irisjax.data.plugins import load_plugin
from irisjax.errors import InputError
from irisjax.obfuscation import methods
from irisjax.obfuscation.methods import Method
from irisjax.obfuscation.video import carried


def _style_transfer(steps: float | None = None, *, backbone: str | Path | None = None, **options: Any) -> Method:
    from irisjax.weights.published import load_vgg

    return methods.style_transfer(load_vgg(backbone), steps, **options)


def _fast_style_transfer() -> Method:
    from irisjax.weights.style_networks import load_style_network

    return methods.fast_style_transfer(load_style_network())


def _synthetic_iris(*, video: bool = False) -> Method:
    from irisjax.obfuscation.inlay import synthetic_iris

    return synthetic_iris(video=video)


METHODS: dict[str, Callable[..., Method]] = {
    "blur": methods.blur,
    "noise": methods.noise,
    "downsample": methods.downsample,
    "rubber-sheet": methods.rubber_sheet,
    "style-transfer": _style_transfer,
    "paper-style-transfer": partial(_style_transfer, paper=True),
    "fast-style-transfer": _fast_style_transfer,
    "synthetic-iris": _synthetic_iris,
    "anonymize-person": partial(methods.redraw, "person"),
    "anonymize-eye": partial(methods.redraw, "eye"),
}
OPTIMISED = ("style-transfer", "paper-style-transfer")
ON_KEY_FRAMES = (*OPTIMISED, "fast-style-transfer")  # in video
WITH_DONOR = ("rubber-sheet", *ON_KEY_FRAMES)


def _steps_of(text: str) -> list[tuple[str, str]]:
    """Return the name and the value, which may be empty, of each step of a chain such as `blur:2+noise`."""
    steps = []
    for part in text.split("+"):
        name, _, value = part.strip().partition(":")
        steps.append((name, value))
    return steps


def method_names(text: str) -> list[str]:
    """Return the names in a chain of methods: `["blur", "noise"]` for `blur:2+noise`."""
    return [name for name, _ in _steps_of(text)]


def needs_donor(text: str) -> bool:
    """Return whether a chain of methods may use a donor. A user's own method may."""
    return any(name in WITH_DONOR or name not in METHODS for name in method_names(text))


def _find(name: str) -> Callable[..., Method]:
    """Return the function that makes a method: one of ours, or a user's `module.function`."""
    if name in METHODS:
        return METHODS[name]
    if "." not in name:
        raise InputError(f"{name}: no such method; choose from {', '.join(METHODS)} or module.function")
    return load_plugin(name).function


def method_versions(text: str) -> list[str]:
    """Return a version for each of a user's own methods in a chain. It changes when their code does."""
    return [load_plugin(name).version for name in method_names(text) if "." in name]


def _make(name: str, value: str, video: bool, style_options: dict[str, Any]) -> Method:
    make = _find(name)
    try:
        numbers = [float(value)] if value else []
        inspect.signature(make).bind(*numbers)
    except (ValueError, TypeError) as error:
        raise InputError(f"{name}:{value}: {name} cannot take the value '{value}'") from error
    if name == "synthetic-iris":
        return make(video=video)
    method = make(*numbers, **style_options) if name in OPTIMISED else make(*numbers)
    return carried(method) if video and name in ON_KEY_FRAMES else method


def parse_method(text: str, *, video: bool = False, **style_options: Any) -> Method:
    """Return the obfuscation method that `text` names.

    Args:
        text: `name`, `name:value`, or a chain such as `blur:2+noise:0.05`. `module.function` names a user's own
            function that returns a method; the module may lie in the working folder.
        video: Whether the method will get the frames of one video, in order. Style transfer then runs on a few key
            frames, and its result is carried to the others.
        **style_options: For `style-transfer` and `paper-style-transfer`: `backbone`, and the options of `stylize`.

    Returns:
        A method. It takes open eyes, with a donor and a seed for each, and returns their 8-bit pictures.
    """
    return methods.chain(*(_make(name, value, video, style_options) for name, value in _steps_of(text)))
