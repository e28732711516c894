"""Timing, and calling a peer in its own environment."""

import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import jax
import numpy as np

from irisjax.eye import Eye, to_uint8

OPEN_IRIS_STRIP = (128, 512)
GLARE_LEVEL = 0.98


def timed(function: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    """Return the seconds and the result of one call, waiting for the device."""
    start = time.perf_counter()
    result = jax.block_until_ready(function(*arguments, **options))
    return time.perf_counter() - start, result


def warm(function: Callable[..., Any], *arguments: Any, repeats: int = 3) -> float:
    """Return the median seconds of some calls, after a first one that compiles."""
    timed(function, *arguments)
    return float(np.median([timed(function, *arguments)[0] for _ in range(repeats)]))


def peer(python: Path, script: str, **arrays: Any) -> dict[str, np.ndarray]:
    """Run a script of `peers` with another environment's interpreter, and return the arrays that it saves."""
    with TemporaryDirectory() as folder:
        given, found = Path(folder, "given.npz"), Path(folder, "found.npz")
        np.savez(given, **arrays)
        subprocess.run([python, Path(__file__).parent / "peers" / script, given, found], check=True)
        return dict(np.load(found))


def open_iris_strips(eyes: Sequence[Eye]) -> tuple[np.ndarray, np.ndarray]:
    """Return the 8-bit strips that open-iris encodes, by our rubber sheet, and where they are valid."""
    unwrapped = [eye.strip(*OPEN_IRIS_STRIP) for eye in eyes]
    strips = np.stack([strip for strip, _ in unwrapped])
    return to_uint8(strips), np.stack([valid for _, valid in unwrapped]) & (strips < GLARE_LEVEL)


def open_iris(python: Path, eyes: Sequence[Eye], pairs: np.ndarray) -> dict[str, np.ndarray]:
    """Return open-iris's scores for `[N, 2]` pairs, on our rubber sheet, and its seconds to encode and to compare."""
    strips, valid = open_iris_strips(eyes)
    return peer(python, "open_iris.py", strips=strips, valid=valid, pairs=pairs)
