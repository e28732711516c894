"""Streaming maps over the processor's cores. Results keep their order, and few items are under way at once."""

import itertools
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from irisjax.parallel import workers

T = TypeVar("T")
U = TypeVar("U")

WORKERS_PAY_AFTER_SECONDS = 0.5  # work that ends sooner would wait longer for the workers to start
WORKERS_PAY_FROM_SHARE = 0.4  # of one core's time; less can be done here while other threads keep the cores busy


@cache
def core_count() -> int:
    """Return how many cores this process may use, given its affinity and its container's quota."""
    import loky

    return loky.cpu_count()


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Yield the items in lists of `size`. The last list may be shorter."""
    items = iter(items)
    while chunk := list(itertools.islice(items, size)):
        yield chunk


def weighed_chunks(
    items: Iterable[T], size: int | None, weight_of: Callable[[T], float], limit: float
) -> Iterator[list[T]]:
    """Yield lists of up to `size` items, if that is given, and end a list early once its items' weights reach `limit`.

    With pixels as the weight, this bounds the memory of a batch of pictures however large they are.
    """
    chunk: list[T] = []
    weight = 0.0
    for item in items:
        chunk.append(item)
        weight += weight_of(item)
        if len(chunk) == size or weight >= limit:
            yield chunk
            chunk, weight = [], 0.0
    if chunk:
        yield chunk


def with_answers(answer: Callable[[Iterator[T]], Iterable[U]], items: Iterable[T]) -> Iterator[tuple[T, U]]:
    """Yield each item with its answer. `answer` reads the items, perhaps ahead, and answers each in order.

    Only unanswered items are held. `itertools.tee` would hold dozens more, however large.
    """
    waiting: deque[T] = deque()

    def noted() -> Iterator[T]:
        for item in items:
            waiting.append(item)
            yield item

    for result in answer(noted()):
        yield waiting.popleft(), result


def _in_order(submit: Callable[[T], Future[U]], items: Iterable[T], ahead: int) -> Iterator[tuple[T, Future[U]]]:
    """Yield each item with its future, while so many further items are under way."""
    pending: deque[tuple[T, Future[U]]] = deque()
    try:
        for item in items:
            pending.append((item, submit(item)))
            if len(pending) > ahead:
                yield pending.popleft()
        while pending:
            yield pending.popleft()
    finally:
        for _, future in pending:
            future.cancel()


def thread_map(function: Callable[[T], U], items: Iterable[T], threads: int | None = None) -> Iterator[U]:
    """Map on threads, by default one for each core. With zero threads, this is the built-in `map`.

    Use it for work that releases the interpreter's lock, such as decoding or operations on large arrays.
    """
    threads = core_count() if threads is None else threads
    if threads == 0:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        for _, future in _in_order(lambda item: pool.submit(function, item), items, ahead=threads):
            yield future.result()


def read_ahead(items: Iterable[T]) -> Generator[T, None, None]:
    """Yield the items, while another thread makes the next one."""
    items = iter(items)
    for following in thread_map(lambda _: list(itertools.islice(items, 1)), itertools.count(), threads=1):
        if not following:
            return
        yield following[0]


class _Workers:
    """The worker processes that all maps share. They start once this process has done enough such work itself."""

    def __init__(self) -> None:
        self._seconds_done_here = 0.0
        self._have_started = False

    def _would_pay(self, seconds_of_such_work: float, seconds_of_all_work: float) -> bool:
        """Return whether to use workers, given the processor's time on all threads since a map began."""
        if core_count() == 1 or self._seconds_done_here < WORKERS_PAY_AFTER_SECONDS:
            return False
        return self._have_started or seconds_of_such_work >= WORKERS_PAY_FROM_SHARE * seconds_of_all_work / core_count()

    def map(self, function: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
        """Map on worker processes, one for each core. Work that is short, or a small part of all, is done here.

        Use it for many small NumPy operations, which threads cannot run side by side. The function and the items are
        pickled, so an item should be some milliseconds of work, and the function's module should not import JAX.
        """
        items = iter(items)
        done_before = self._seconds_done_here
        began = time.process_time()
        all_work = 0.0
        while not self._would_pay(self._seconds_done_here - done_before, all_work):
            following = list(itertools.islice(items, 1))
            if not following:
                return
            start = time.thread_time()
            result = function(following[0])
            self._seconds_done_here += time.thread_time() - start
            yield result
            all_work = time.process_time() - began
        self._have_started = True
        for item, future in _in_order(lambda item: workers.submit(function, item, core_count()), items, core_count()):
            yield function(item) if workers.was_lost(future) else future.result()


process_map = _Workers().map
