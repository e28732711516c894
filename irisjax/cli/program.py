"""Running a function as a program: its options, JAX's set-up, messages and the exit status."""

import atexit
import ctypes
import dataclasses
import gc
import io
import logging
import os
import platform
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn, get_type_hints

import cv2
import tyro

from irisjax.cli import stop_at_once
from irisjax.data.files import cache_folder
from irisjax.errors import InputError
from irisjax.parallel.cores import core_count
from irisjax.runs import hosts

SUCCESS, SOME_FAILED, COULD_NOT_RUN = 0, 1, 2
PARSER_OPTIONS: Any = (tyro.conf.OmitArgPrefixes, tyro.conf.FlagCreatePairsOff, tyro.conf.DisallowNone)
DAMAGED_CACHE_ENTRY = "Error reading persistent compilation cache entry for '(.*?)'"  # JAX's warning
M_ARENA_MAX = -8  # the number of that setting in glibc's `mallopt`


class _StandardError(logging.Handler):
    """Prints to whatever `sys.stderr` is at the time, since a progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "irisjax: " if record.levelno >= logging.ERROR else ""
        print(prefix + record.getMessage(), file=sys.stderr, flush=True)


def _log_to_standard_error() -> logging.Logger:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # the console's encoding may lack a letter of a name
    log = logging.getLogger("irisjax")
    log.handlers = [_StandardError()]
    log.setLevel(logging.INFO)
    log.propagate = False
    return log


def _set_jax_option(name: str, value: object) -> None:
    """Set an option without importing JAX, which some commands do not need."""
    os.environ[name.upper()] = str(value)
    if jax := sys.modules.get("jax"):
        jax.config.update(name, value)


def _use_compilation_cache() -> None:
    """Keep compiled code on disk, and remove an entry that JAX cannot read, so that JAX writes it anew."""
    if not os.environ.get("JAX_COMPILATION_CACHE_DIR"):
        _set_jax_option("jax_compilation_cache_dir", str(cache_folder("compiled")))
        _set_jax_option("jax_persistent_cache_min_compile_time_secs", 0)
    show_warning = warnings.showwarning

    def heal_or_show(message: Warning | str, *details: Any) -> None:
        if damaged := re.match(DAMAGED_CACHE_ENTRY, str(message)):
            for entry in Path(os.environ["JAX_COMPILATION_CACHE_DIR"]).glob(f"{damaged[1]}-*"):
                entry.unlink(missing_ok=True)
        else:
            show_warning(message, *details)

    warnings.filterwarnings("always", DAMAGED_CACHE_ENTRY)
    warnings.showwarning = heal_or_show  # type: ignore[assignment]


def _keep_one_heap_for_each_core() -> None:
    """Limit glibc's heaps. It would give each new thread one, and their freed memory adds up over a long run."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, core_count())


def _ignore_closed_event_loop(unraisable: Any) -> None:
    """After a damaged checkpoint, Orbax's other reads report to an event loop that it has closed."""
    if "loop is closed" not in str(unraisable.exc_value):
        sys.__unraisablehook__(unraisable)


def _module_command() -> str | None:
    """Return how this program was started, if that was with `python -m`."""
    module = sys.modules["__main__"].__spec__
    return f"python -m {module.name}" if module else None


def _argument_names(function: Callable[..., object]) -> Iterator[str]:
    """Yield the names of a function's arguments, and of the fields of those that are records of options."""
    for name, kind in get_type_hints(function).items():
        yield name
        if isinstance(kind, type) and dataclasses.is_dataclass(kind):
            yield from _argument_names(kind)


def _with_options(message: str, function: Callable[..., object]) -> str:
    """Return a message in which each argument that the command has, such as `steps`, is written as its option."""
    for name in _argument_names(function):
        message = message.replace(f"`{name}`", "--" + name.replace("_", "-"))
    return message


def _call(function: Callable[..., int | None], arguments: list[str], name: str | None) -> int:
    if "--distributed" in arguments:
        arguments.remove("--distributed")
        hosts.join()
    failures = tyro.cli(function, args=arguments, prog=name or _module_command(), config=PARSER_OPTIONS)
    hosts.wait_and_sum()  # JAX's shutdown would wait only five minutes for the host that writes the tables
    return SOME_FAILED if failures else SUCCESS


def run(
    function: Callable[..., int | None], arguments: Sequence[str] | None = None, name: str | None = None
) -> NoReturn:
    """Run a function as a program, with options made from its signature, and exit.

    The function returns how many files or checks failed. The exit status is 0 if none did, 1 if some did, and 2 if it
    raised an error for the user, which is printed as one line.
    """
    log = _log_to_standard_error()
    cv2.setNumThreads(1)  # the work is already on threads, and OpenCV's own would spin beside them
    atexit.register(gc.freeze)  # or Python searches all of JAX's objects for garbage as it exits
    sys.unraisablehook = _ignore_closed_event_loop
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    _keep_one_heap_for_each_core()
    _use_compilation_cache()
    try:
        status = _call(function, list(sys.argv[1:] if arguments is None else arguments), name)
    except InputError as error:
        log.error("%s", _with_options(str(error), function))
        status = COULD_NOT_RUN
    except OSError as error:
        log.error("%s", f"{error.filename}: {error.strerror}" if error.filename else error)
        status = COULD_NOT_RUN
    except KeyboardInterrupt:
        stop_at_once()
    sys.exit(status)
