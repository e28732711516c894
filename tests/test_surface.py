"""The library as an editor, a type checker and a notebook see it."""

import ast
import dataclasses
import inspect
import re
import subprocess
import sys
import typing

import cv2
import jax.numpy as jnp
import numpy as np
import pytest
from matplotlib.figure import Figure

import irisjax
from tests.conftest import ROOT, person

PUBLIC = [getattr(irisjax, name) for name in irisjax.__all__]


def own_types(hint):
    origin = typing.get_origin(hint) or hint
    if isinstance(origin, type) and origin.__module__.startswith("irisjax"):
        yield origin
    for inner in hint if isinstance(hint, list) else typing.get_args(hint):
        yield from own_types(inner)


def annotated_parts(thing):
    """A function, or a class with its public methods and properties."""
    yield inspect.unwrap(thing)
    for name, member in vars(thing).items() if isinstance(thing, type) else ():
        function = getattr(member, "fget", None) or getattr(member, "func", None) or getattr(member, "__func__", member)
        if inspect.isfunction(function) and (not name.startswith("_") or name in ("__init__", "__call__")):
            yield function


def test_every_type_in_a_public_signature_is_public():
    used = set()
    for part in (part for thing in PUBLIC for part in annotated_parts(thing)):
        late = {"Figure": Figure} if part.__module__.startswith("irisjax.reports") else None  # imported when needed
        hints = typing.get_type_hints(part, localns=late)
        used.update(own_types([hint for name, hint in hints.items() if not name.startswith("_")]))
    assert len(used) > 40
    assert used - set(PUBLIC) == set(), "add these to TOPICS"


def test_the_reference_lists_every_field():
    entries = dict(
        re.findall(r"^### (\w+)\n(.*?)(?=^##)", (ROOT / "docs/reference.md").read_text("utf-8") + "##", re.S | re.M)
    )
    for record in (thing for thing in PUBLIC if isinstance(thing, type)):
        is_dataclass = dataclasses.is_dataclass(record)
        for field in record.__dataclass_fields__ if is_dataclass else getattr(record, "_fields", ()):
            assert field.startswith("_") or f"- `{field}` (" in entries[record.__name__], (record, field)


def test_the_librarys_errors_name_no_flags():
    with pytest.raises(irisjax.InputError, match="`epochs` must be at least 1"):
        irisjax.HeadRecipe(hidden=8, epochs=0, batch=8, rate=0.1).check()
    for path in set(ROOT.glob("irisjax/**/*.py")) - set(ROOT.glob("irisjax/cli/*")):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Call) and ast.unparse(node.func) in ("InputError", "check_range"):
                without_commands = re.sub(r"`irisjax [^`]*`", "", ast.unparse(node))
                assert not re.search(r"--[a-z]", without_commands), f"{path}:{node.lineno}"


def shown(thing):
    return cv2.imdecode(np.frombuffer(thing._repr_png_(), np.uint8), cv2.IMREAD_UNCHANGED)


def test_eyes_and_results_show_as_pictures():
    eye = person(0)
    np.testing.assert_array_equal(shown(eye), np.hstack([eye.image, 85 * eye.labels]))
    np.testing.assert_array_equal(shown(irisjax.Anonymized(eye.image, [], [])), eye.image)
    crops = jnp.stack([jnp.full((4, 4), 0.2), jnp.full((4, 4), 1.5)])
    for result in (irisjax.Transfer, irisjax.Stylized):
        batch = result(crops, *[None] * (len(result._fields) - 1))
        np.testing.assert_array_equal(shown(batch), np.tile([51] * 4 + [255] * 4, (4, 1)))


def test_a_network_prints_in_a_few_lines(vgg, segmenter):
    for network in (vgg, segmenter.model, irisjax.load_argus()):
        assert str(network) == repr(network) and len(repr(network)) < 400
        assert re.fullmatch(rf"{type(network).__name__}\(.*\) with [1-9][\d,]+ parameters", repr(network))


@pytest.mark.processes
def test_a_type_checker_sees_the_public_names(tmp_path):
    pytest.importorskip("mypy")
    program = tmp_path / "program.py"
    program.write_text("import irisjax\n\nreveal_type(irisjax.InputError())\nirisjax.read_imagee\n")
    files = [program, "irisjax/__init__.pyi", "irisjax/errors.py"]  # following every import would take a minute
    command = [sys.executable, "-m", "mypy", "--follow-imports=skip", f"--cache-dir={tmp_path}", *files]
    printed = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    assert 'Revealed type is "irisjax.errors.InputError"' in printed and 'has no attribute "read_imagee"' in printed
    assert (ROOT / "irisjax/py.typed").exists()
