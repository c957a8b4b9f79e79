"""Threads. The matrices here are small, so BLAS's own threads cost more than they gain; whole windows share better."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

MOST_THREADS = 4

Item = TypeVar("Item")
Result = TypeVar("Result")

_threads: ContextVar[int] = ContextVar("threads", default=1)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def by_window() -> Iterator[None]:
    """Give `in_parallel` the threads that BLAS was allowed, so that a sweep's limit on them still holds."""
    allowed = min((library["num_threads"] for library in _blas().info()), default=1)
    token = _threads.set(min(max(allowed, _threads.get()), MOST_THREADS))
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _threads.reset(token)


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    with ThreadPoolExecutor(_threads.get()) as pool:
        return list(pool.map(function, items))
