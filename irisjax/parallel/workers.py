"""Worker processes that leave Ctrl-C to their parent, end with it, and may be killed without harm."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")

log = logging.getLogger(__name__)

IDLE_SECONDS = 30
WATCH_SECONDS = 0.5  # how often a worker looks for its parent
ONE_THREAD_EACH = {"OPENCV_FOR_THREADS_NUM": "1", "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


def _end_with(parent: int) -> None:
    """Runs in each worker as it starts."""

    def watch() -> None:
        if os.name == "posix":
            while os.getppid() == parent:
                time.sleep(WATCH_SECONDS)
        elif process := multiprocessing.parent_process():  # Windows gives an orphan no new parent
            process.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _deaf_to_interrupts() -> Iterator[None]:
    """Hold back Ctrl-C. A process that is started meanwhile inherits that, and so prints no traceback of its own."""
    if os.name != "posix":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def submit(function: Callable[[T], U], item: T, count: int) -> Future[U]:
    """Hand an item to one of so many workers, which are started if they are not running."""
    import loky

    try:
        with _deaf_to_interrupts():
            options = {"timeout": IDLE_SECONDS, "env": ONE_THREAD_EACH}
            pool = loky.get_reusable_executor(count, initializer=_end_with, initargs=(os.getpid(),), **options)
            return pool.submit(function, item)
    except BrokenExecutor as error:
        lost: Future[U] = Future()
        lost.set_exception(error)
        return lost


def was_lost(future: Future[U]) -> bool:
    """Wait for an item, and return whether a worker was killed before it was done. Say so once for each such loss."""
    error = future.exception()
    if not isinstance(error, BrokenExecutor):
        return False
    if not getattr(error, "was_told", False):  # all items of one pool share their error
        error.was_told = True  # type: ignore[attr-defined]
        log.warning("A worker process was killed, perhaps for lack of memory; its work is done again.")
    return True
