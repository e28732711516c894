"""Progress, on standard error: a bar on a terminal, and a line now and then in a log."""

import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")

log = logging.getLogger(__name__)

SECONDS_BETWEEN_LINES = 60


def _logged(title: str, total: int, done_before: int) -> Callable[[float], None]:
    began = last_line = time.monotonic()
    done = 0.0

    def advance(amount: float) -> None:
        nonlocal done, last_line
        done += amount
        if done and time.monotonic() - last_line >= SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            minutes_left = (last_line - began) * (total - done_before - done) / done / 60
            log.info("%s: %d of %d, about %.0f min left", title, done_before + done, total, minutes_left)

    return advance


@contextmanager
def progress(title: str, total: int, done: int = 0) -> Iterator[Callable[[float], None]]:
    """Yield `advance(amount)`, which shows how much is done and the time left."""
    if not sys.stderr.isatty():
        yield _logged(title, total, done)
        return
    import rich
    from rich.progress import MofNCompleteColumn, Progress

    if not rich.get_console().stderr:
        rich.reconfigure(stderr=True)
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), transient=True) as bar:
        task = bar.add_task(title, total=total, completed=done)
        yield lambda amount: bar.advance(task, amount)


def tracked(items: Iterable[T], title: str, total: int) -> Iterator[T]:
    """Yield the items, under a bar that counts them."""
    with progress(title, total) as advance:
        for item in items:
            yield item
            advance(1)
