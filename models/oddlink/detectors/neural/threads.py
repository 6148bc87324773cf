"""Several cores for a network: each thread takes whole edges, and runs torch on its one core.

Torch would split each operation among threads that spin while they wait for one another. For operations this small that
gains little, and where another process holds a core it is many times slower than one thread.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

import torch

_MOST_THREADS = 4
"""A step of training has 64 examples, and below 16 for each thread its time is mostly Python's."""

_Result = TypeVar("_Result")
_HELPERS = ThreadPoolExecutor(_MOST_THREADS - 1, thread_name_prefix="oddlink-network")


@functools.cache
def thread_count() -> int:
    """What torch was set to use when a network first ran: by default, the machine's cores."""
    return min(torch.get_num_threads(), _MOST_THREADS)


@contextlib.contextmanager
def one_core() -> Iterator[None]:
    """Keep torch's operations in the calling thread."""
    thread_count()
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def in_threads(work: Callable[[int], _Result], parts: int) -> list[_Result]:
    """`work(part)` for each part. The caller does the first, and then any that no other thread has begun."""

    def alone(part: int) -> _Result:
        with one_core():
            return work(part)

    if parts == 1:
        return [alone(0)]
    others = {part: _HELPERS.submit(alone, part) for part in range(1, parts)}
    try:
        return [alone(0), *(alone(part) if other.cancel() else other.result() for part, other in others.items())]
    finally:
        wait([other for other in others.values() if not other.cancel()])
