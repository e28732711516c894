"""Writes `reference.md` and the stub `irisjax/__init__.pyi` from the public names: python docs/make_reference.py"""

import ast
import inspect
import textwrap
from collections.abc import Iterator
from enum import Enum
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import docstring_parser

import irisjax

INTRODUCTION = """# API reference

Every name here is imported from `irisjax`. [Building on the functions](python.md) shows how they fit together. This
page is made from the docstrings, by `python docs/make_reference.py`.
"""
PLAIN_TYPES = (bool, int, float, str, tuple, type(None))
STUB_START = """# The public names for editors and type checkers, which cannot follow lazy imports.
# docs/make_reference.py writes this file.
# ruff: noqa: I001
"""
STUB_END = """
__version__: str
TOPICS: dict[str, dict[str, list[str]]]
"""


def _one_line(text: str | None) -> str:
    return " ".join((text or "").split())


def _parameter(parameter: inspect.Parameter) -> inspect.Parameter:
    """Return a parameter without its type, and without a default that has no plain spelling."""
    is_plain = parameter.default is parameter.empty or type(parameter.default) in PLAIN_TYPES
    return parameter.replace(annotation=parameter.empty, default=parameter.default if is_plain else ...)


def _call(name: str, function: Any) -> str:
    if isinstance(function, type) and issubclass(function, BaseException | Enum):
        return name
    parameters = inspect.signature(function.__init__ if _has_own_init(function) else function).parameters.values()
    plain = inspect.Signature([_parameter(parameter) for parameter in parameters if parameter.name != "self"])
    return name + str(plain).replace("Ellipsis", "...")


def _has_own_init(thing: Any) -> bool:
    return isinstance(thing, type) and "__init__" in vars(thing)


def _fields(thing: Any) -> Iterator[tuple[str, str, str]]:
    """Yield each public field of a class: its name, its type, and the comment or text that follows it."""
    if not isinstance(thing, type):
        return
    for base in thing.__bases__:
        if base.__module__.startswith("irisjax"):
            yield from _fields(base)
    source = textwrap.dedent(inspect.getsource(thing))
    for field, following in pairwise([*ast.parse(source).body[0].body, None]):
        if isinstance(field, ast.AnnAssign) and not field.target.id.startswith("_"):
            comment = source.splitlines()[field.end_lineno - 1].partition("  # ")[2]
            text = following.value.value if isinstance(following, ast.Expr) else comment
            yield field.target.id, ast.unparse(field.annotation), _one_line(text)


def _description(thing: Any) -> Iterator[str]:
    text = docstring_parser.parse(inspect.getdoc(thing) or "", docstring_parser.Style.GOOGLE)
    yield _one_line(text.short_description)
    if text.long_description:
        yield text.long_description
    explained = {parameter.arg_name: _one_line(parameter.description) for parameter in text.params}
    items = [
        f"- `{name}` (`{kind}`)" + (f": {meaning}" if (meaning := explained.pop(name, remark)) else "")
        for name, kind, remark in _fields(thing)
    ]
    if items := items + [f"- `{name}`: {meaning}" for name, meaning in explained.items()]:
        yield "\n".join(items)
    if text.returns:
        returned = ": ".join(filter(None, [text.returns.type_name, text.returns.description]))
        yield f"**Returns:** {_one_line(returned)}"


def _members(owner: type) -> Iterator[str]:
    if issubclass(owner, Enum):
        yield "Its values are " + ", ".join(f"`{value.name}`" for value in owner) + "."
        return
    for name, member in vars(owner).items():
        if name.startswith("_") and name != "__call__":
            continue
        if isinstance(member, property | cached_property) and member.__doc__:
            yield f"#### `{owner.__name__}.{name}`"
            yield from _description(member)
        elif isinstance(member, classmethod) or (inspect.isfunction(member) and member.__doc__):
            yield f"#### `{_call(f'{owner.__name__}.{name}', getattr(owner, name))}`"
            yield from _description(getattr(owner, name))


def _entry(name: str, thing: Any) -> Iterator[str]:
    yield f"### {name}"
    yield f"`{_call(name, thing)}`"
    yield from _description(thing)
    if isinstance(thing, type):
        yield from _members(thing)


def reference() -> str:
    """Return the page."""
    paragraphs = [INTRODUCTION.strip()]
    for topic, modules in irisjax.TOPICS.items():
        paragraphs.append(f"## {topic}")
        for name in (name for names in modules.values() for name in names):
            paragraphs += _entry(name, getattr(irisjax, name))
    return "\n\n".join(paragraphs) + "\n"


def stub() -> str:
    """Return the stub, which imports every public name."""
    imports = [
        f"from irisjax.{module} import {name} as {name}\n"
        for modules in irisjax.TOPICS.values()
        for module, names in modules.items()
        for name in names
    ]
    return STUB_START + "".join(sorted(imports)) + STUB_END


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(reference(), encoding="utf-8")
    Path(irisjax.__file__).with_suffix(".pyi").write_text(stub(), encoding="utf-8")
