"""Lists of allowed fields. Each field has a function that builds its value anew, so that nothing else comes along."""

import re
from collections.abc import Callable, Mapping
from typing import Any

Rebuild = Callable[[Any], Any]  # raises one of `WRONG_VALUE` for a value of another kind
Fields = Mapping[str, Rebuild]

WRONG_VALUE = (TypeError, ValueError, OverflowError)
VERSION = re.compile(r"v?(\d{1,3}(\.\d{1,3}){0,3})\b", re.ASCII)


def allowed(record: Any, fields: Fields) -> dict[str, Any]:
    """Return those fields of a record that are in the list and hold the right kind of value."""
    if not isinstance(record, dict):
        raise TypeError("not a record")
    kept = {}
    for name, rebuild in fields.items():
        if name in record:
            try:
                kept[name] = rebuild(record[name])
            except WRONG_VALUE:
                continue
    return kept


def numbers(count: int) -> Rebuild:
    """Allow a list of exactly so many numbers."""

    def rebuild(values: Any) -> list[float]:
        if not isinstance(values, list) or len(values) != count:
            raise ValueError(f"not {count} numbers")
        return [float(value) for value in values]

    return rebuild


def text_like(pattern: str) -> Rebuild:
    """Allow text that matches a regular expression as a whole."""
    compiled = re.compile(pattern, re.ASCII)

    def rebuild(text: Any) -> str:
        if not compiled.fullmatch(text):
            raise ValueError("other text")
        return str(text)

    return rebuild


def record_of(fields: Fields) -> Rebuild:
    """Allow a record with these fields."""
    return lambda record: allowed(record, fields)


def list_of(fields: Fields) -> Rebuild:
    """Allow a list of records with these fields."""
    return lambda records: [allowed(record, fields) for record in records]


def emptied(values: Any) -> list[Any]:
    """Keep a list's place, for readers that look for it, and none of its contents."""
    return []


def version(text: Any) -> str:
    """Allow the version with which a text starts, without whatever follows it."""
    match = VERSION.match(str(text))
    if match is None:
        raise ValueError("not a version")
    return match[1]
