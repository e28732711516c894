"""What the benchmark does to pictures: nothing, an obfuscation method, or a function of the user's."""

import inspect
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from irisjax.errors import InputError
from irisjax.eye import Eye
from irisjax.obfuscation.methods import Method
from irisjax.workflows.methods import method_versions, needs_donor, parse_method

METHOD_ARGUMENTS = 3  # eyes, donors and seeds


class Treated(NamedTuple):
    """Some treated 8-bit pictures, and how long they took together."""

    images: list[np.ndarray]
    seconds: float


class Treatment(NamedTuple):
    """One or more rows of the benchmark, which are computed together.

    Attributes:
        names: The rows' names.
        apply: Takes open eyes, with a donor and a seed for each, and returns the result for each row.
        has_donor: Whether the donors matter. If not, `apply` is given the eyes themselves.
        version: What is known to decide the pictures.
        is_pinned: Whether that is all. If not, stored rows are used only while it treats a few pictures as before.
    """

    names: tuple[str, ...]
    apply: Callable[[Sequence[Eye], Sequence[Eye], Sequence[int]], list[Treated]]
    has_donor: bool = False
    version: object = None
    is_pinned: bool = False


UNTOUCHED = Treatment(("original",), lambda eyes, donors, seeds: [Treated([eye.image for eye in eyes], 0.0)])
AnyMethod = str | Callable[[Eye], np.ndarray] | Method | Treatment
Methods = Sequence[AnyMethod] | Mapping[str, AnyMethod]


def _checked(name: str, images: Sequence[np.ndarray], count: int) -> list[np.ndarray]:
    pictures = list(map(np.asarray, images))
    if len(pictures) != count or any(picture.dtype != np.uint8 or picture.ndim != 2 for picture in pictures):
        raise InputError(f"{name}: must return one 8-bit grey picture [H, W] for each eye")
    return pictures


def _timed(name: str, method: Method, has_donor: bool, version: object = None) -> Treatment:
    def apply(eyes: Sequence[Eye], donors: Sequence[Eye], seeds: Sequence[int]) -> list[Treated]:
        copies = [eye.with_image(eye.image.copy()) for eye in eyes]  # a method may paint on what it is given
        start = time.perf_counter()
        images = _checked(name, method(copies, donors, seeds), len(eyes))
        return [Treated(images, time.perf_counter() - start)]

    return Treatment((name,), apply, has_donor, version)


def method_treatment(text: str, **style_options: Any) -> Treatment:
    """Return the row of the method that `parse_method` makes of these arguments."""
    return _timed(text, parse_method(text, **style_options), needs_donor(text), method_versions(text))


def _function_treatment(name: str, function: Callable[..., Any]) -> Treatment:
    parameters = inspect.signature(function).parameters.values()
    if sum(parameter.default is parameter.empty for parameter in parameters) == METHOD_ARGUMENTS:
        return _timed(name, function, has_donor=True)
    return _timed(name, lambda eyes, donors, seeds: list(map(function, eyes)), has_donor=False)


def _treatment_of(method: AnyMethod, name: str | None) -> Treatment:
    if isinstance(method, str):
        method = method_treatment(method)
    if isinstance(method, Treatment):
        return method if name is None else method._replace(names=(name,))
    if not callable(method):
        raise InputError(f"`methods` must hold texts and functions, not a {type(method).__name__}")
    return _function_treatment(name or getattr(method, "__name__", type(method).__name__), method)


def treatments_of(methods: Methods) -> list[Treatment]:
    """Return the treatments for what `benchmark` takes as methods."""
    if isinstance(methods, str) or callable(methods):
        methods = [methods]
    if isinstance(methods, Mapping):
        treatments = [_treatment_of(method, str(name)) for name, method in methods.items()]
    else:
        treatments = [_treatment_of(method, None) for method in methods]
    names = [name for treatment in (UNTOUCHED, *treatments) for name in treatment.names]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"`methods` gives two rows the name '{name}'; name them in a dictionary")
    return treatments
