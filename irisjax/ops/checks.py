"""Checks of rank and type, for the entry of public functions. They read no values, so they work under `jit`."""

from typing import Any

import numpy as np

from irisjax.errors import InputError

CROP_SIDE = 224  # pixels, as in the papers


def _described(array: Any) -> str:
    return f"{array.dtype} {list(array.shape)}" if hasattr(array, "dtype") else f"a {type(array).__name__}"


def _check(name: str, array: Any, axes: str, kind: str, kind_fits: bool) -> None:
    sizes = axes.removeprefix("...").split()
    shape = getattr(array, "shape", ())
    rank_fits = len(shape) >= len(sizes) if axes.startswith("...") else len(shape) == len(sizes)
    trailing = zip(reversed(sizes), reversed(shape), strict=False)
    sizes_fit = all(found == int(wanted) if wanted.isdigit() else found > 0 for wanted, found in trailing)
    if not (kind_fits and rank_fits and sizes_fit):
        raise InputError(f"{name} must be {kind} array [{', '.join(axes.split())}], not {_described(array)}")


def check_float(name: str, array: Any, axes: str) -> None:
    """Raise `InputError` unless `array` holds floats and has these axes, as in `"... H W"` or `"N 5"`."""
    is_float = "float" in str(getattr(array, "dtype", ""))  # NumPy does not count bfloat16 among its floats
    _check(name, array, axes, "a float", is_float)


def check_dtype(name: str, array: Any, axes: str, dtype: type) -> None:
    """Raise `InputError` unless `array` has exactly this type and these axes."""
    _check(name, array, axes, f"a {np.dtype(dtype)}", getattr(array, "dtype", None) == dtype)


def check_grey(name: str, image: Any) -> None:
    """Raise `InputError` unless `image` is one 8-bit grey picture, `[H, W]`."""
    _check(name, image, "H W", "an 8-bit grey", getattr(image, "dtype", None) == np.uint8)


def check_side(side: int) -> None:
    """Raise `InputError` unless `side` can be the size of a crop."""
    if not isinstance(side, int | np.integer) or side < 1:
        raise InputError(f"`side` must be a positive whole number of pixels, not {side!r}")
