"""Keeping a traced JAX function on disk. JAX's own cache saves compiling, but not the tracing that comes before it."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
from jax import export

from irisjax.data.files import atomic_write, cache_folder, digest_of, file_digest

TRACED_LIBRARIES = ("jax", "jaxlib", "jaxopt", "flax")
CHECKSUM_BYTES = hashlib.sha256().digest_size


def _circumstances() -> list[Any]:
    """Return all that a trace depends on, besides the function's own options and the types of its arguments."""
    source = [file_digest(path) for path in sorted(Path(__file__).parents[1].rglob("*.py"))]
    device = jax.local_devices()[0]
    return [source, list(map(version, TRACED_LIBRARIES)), device.device_kind, jax.config.values]


def _remembered(path: Path, make: Callable[[], bytes]) -> bytes:
    """Return the bytes that are stored at a path, or make and store them if they are missing or damaged."""
    with suppress(OSError):
        stored = path.read_bytes()
        checksum, contents = stored[:CHECKSUM_BYTES], stored[CHECKSUM_BYTES:]
        if checksum == hashlib.sha256(contents).digest():
            return contents
    contents = make()
    with suppress(OSError), atomic_write(path) as draft:  # a cache that cannot be written only costs time
        draft.write_bytes(hashlib.sha256(contents).digest() + contents)
    return contents


def call_from_trace(function: Callable[..., Any], key: Any, *arguments: Any) -> Any:
    """Return `function(*arguments)`. It is traced only if the cache has no trace for arguments of these types.

    Args:
        function: A function of irisjax's own, from pytrees of arrays to plain tuples of arrays.
        key: All else that decides what it computes, such as the options that it closes over.
        *arguments: Their values are not stored.
    """
    leaves, structure = jax.tree.flatten(arguments)
    types = [jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) for leaf in leaves]

    def trace() -> bytes:
        of_leaves = jax.jit(lambda *leaves: function(*jax.tree.unflatten(structure, leaves)))
        return bytes(export.export(of_leaves)(*types).serialize())

    path = cache_folder("traces") / digest_of([key, types, _circumstances()])
    return export.deserialize(bytearray(_remembered(path, trace))).call(*leaves)
