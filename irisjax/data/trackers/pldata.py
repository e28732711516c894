"""Pupil Core's streams. A `.pldata` file is a row of packed entries, with their times in a file beside it."""

from array import array
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgpack
import numpy as np

from irisjax.data.trackers.clock import CORE_CLOCK
from irisjax.data.trackers.fields import WRONG_VALUE, Fields, allowed
from irisjax.data.trackers.tracker import Draft
from irisjax.errors import InputError

Datum = dict[str, Any]

NESTED_ENTRY = 13  # the msgpack extension in which an entry holds another
DAMAGE = (*WRONG_VALUE, msgpack.UnpackException, RecursionError)
PICKLE_STARTS = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"(d")


def _nested(code: int, packed: bytes) -> Any:
    return _unpacked(packed) if code == NESTED_ENTRY else None


def _unpacked(packed: bytes) -> Any:
    return msgpack.unpackb(packed, strict_map_key=False, ext_hook=_nested)


def _until_damage(entries: Iterable[Any], path: Path, draft: Draft) -> Iterator[Datum]:
    """Yield the entries before the first damaged one. A recording that crashed has a stream that breaks off."""
    count = 0
    try:
        for entry in entries:
            if not isinstance(entry, dict):
                raise TypeError("not an entry")
            yield entry
            count += 1
    except DAMAGE as error:
        if count == 0:
            raise InputError(f"{path}: not a stream of Pupil Core") from error
        draft.failures.append(f"{path}: is damaged or cut short; the {count} entries before that are kept")


def stream_entries(path: Path) -> Iterator[Any]:
    """Yield what a `.pldata` file holds, and raise one of `DAMAGE` where it is damaged."""
    with path.open("rb") as file:
        unpacker = msgpack.Unpacker(file)
        end = 0
        for _, packed in unpacker:
            end = unpacker.tell()
            yield _unpacked(packed)
    if end != path.stat().st_size:
        raise ValueError("cut short")


def read_stream(path: Path, draft: Draft) -> Iterator[Datum]:
    """Yield the entries of a `.pldata` file, holding one at a time."""
    return _until_damage(stream_entries(path), path, draft)


def read_old_streams(path: Path, draft: Draft) -> Iterator[tuple[str, Iterator[Datum]]]:
    """Yield the name and the entries of each stream in `pupil_data`, the one file of Pupil Capture before 1.8."""
    with path.open("rb") as file:
        if file.peek().startswith(PICKLE_STARTS):
            raise InputError(f"{path}: is a pickle, which irisjax never runs; Pupil Player converts it on opening")
        unpacker = msgpack.Unpacker(file, strict_map_key=False, ext_hook=_nested)
        failures = len(draft.failures)
        try:
            for _ in range(unpacker.read_map_header()):
                name = str(unpacker.unpack())
                packed = (unpacker.unpack() for _ in range(unpacker.read_array_header()))
                entries = _until_damage(packed, path, draft)
                yield name, entries
                for _ in entries:  # the next stream lies behind those that were not wanted
                    pass
                if len(draft.failures) > failures:
                    return
        except DAMAGE as error:
            raise InputError(f"{path}: is damaged or cut short") from error


def with_fields(entries: Iterable[Datum], fields: Fields, topic: str) -> Iterator[Datum]:
    """Yield the allowed fields of each entry. One whose topic is not allowed gets `topic`."""
    for entry in entries:
        yield {"topic": topic} | allowed(entry, fields)


def write_stream(name: str, entries: Iterable[Datum], draft: Draft) -> None:
    """Write `NAME.pldata` and its timestamps. An entry without a time has no place in a stream, and is left out."""
    seconds = array("d")
    packer = msgpack.Packer()
    with draft.open(f"{name}.pldata") as file:
        for entry in entries:
            if "timestamp" in entry:
                seconds.append(entry["timestamp"])
                file.write(packer.pack([entry["topic"], packer.pack(entry)]))
    draft.write(name + CORE_CLOCK.ending, CORE_CLOCK.to_bytes(np.array(seconds)))
