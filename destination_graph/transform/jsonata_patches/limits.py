"""Bounds on the time, the memory and the size of values that an expression takes for one record.

`check` runs between steps, and in every loop that can outgrow its input. The bounds on size keep
the work between two checks small.
"""

import resource
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from graph_core import exact_json
from graph_core.airbyte.messages import MAX_LINE_BYTES
from graph_core.errors import GraphferryError

from .engine import RefusedError, this_thread

MAX_SEQUENCE_ITEMS = 1_000_000
MAX_CHARACTERS = MAX_LINE_BYTES
MAX_MEMORY_BYTES = 512 << 20
MAX_FRAMES = 10_000
_SECONDS_BETWEEN_CHECKS = 0.01
# Only Linux counts page faults for each thread.
_THIS_THREAD = getattr(resource, "RUSAGE_THREAD", resource.RUSAGE_SELF)

_record = threading.local()


def start(seconds: float) -> None:
    """Turns the patches on in this thread, and starts the limits for one record."""
    now = time.monotonic()
    _record.deadline, _record.next_check = now + seconds, now + _SECONDS_BETWEEN_CHECKS
    # A recent reading will do, and spares each small record two system calls.
    if now > getattr(_record, "usage_expires", 0):
        _record.usage, _record.usage_expires = _usage(), _record.next_check
    this_thread.is_patched = True


def stop() -> None:
    """Turns the patches off in this thread."""
    this_thread.is_patched = False


def check(*_: Any) -> None:
    """Raises if the record has run out of time, stack or memory. It measures every 10 ms."""
    now = time.monotonic()
    if now < _record.next_check:
        return
    if now > _record.deadline:
        raise TimeoutError
    _record.next_check = now + _SECONDS_BETWEEN_CHECKS
    with suppress(ValueError):  # A host's recursion limit may be more than the C stack can take.
        sys._getframe(MAX_FRAMES)
        raise RecursionError
    if _memory_taken() > MAX_MEMORY_BYTES:
        # This stops the run: the peak never falls, so each such record could add as much again.
        raise GraphferryError(
            f"The expression took over {MAX_MEMORY_BYTES >> 20} MiB of memory for one record. "
            "Make it build fewer or smaller values."
        )


def seconds_left() -> float:
    left: float = _record.deadline - time.monotonic()
    return max(left, 0)


def check_length(characters: float) -> None:
    if characters > MAX_CHARACTERS:
        raise RefusedError(f"it makes a value of over {MAX_CHARACTERS:,} characters")


def check_size(value: Any) -> None:
    """Refuses a value that is too long or too deep to be written as JSON."""
    _size([value], 0, {})


def _size(value: Any, depth: int, known: dict[int, int]) -> int:
    """Estimates a value's JSON length. A repeated part counts each time, but is measured once."""
    if depth > exact_json.MAX_DEPTH:
        raise RefusedError(str(exact_json.TooDeepError()))
    check()
    size, members = len(value) + 2, value
    if isinstance(value, dict):
        size, members = size + sum(map(len, value)), value.values()
    for member in members:
        if type(member) is str:
            size += len(member)
        elif isinstance(member, dict | list):
            size += known.get(id(member)) or _size(member, depth + 1, known)
        elif isinstance(member, int | float):
            size += len(str(getattr(member, "digits", member)))
    check_length(size)
    known[id(value)] = size
    return size


def _usage() -> tuple[resource.struct_rusage, resource.struct_rusage]:
    return resource.getrusage(resource.RUSAGE_SELF), resource.getrusage(_THIS_THREAD)


def _memory_taken() -> int:
    """The rise in the process's peak memory since `start`, less what other threads account for.

    Page faults show which thread has touched new memory. Other threads may have freed theirs
    again, so they never account for the part that this thread's own faults could explain.
    """
    (process_before, thread_before), (process, thread) = _record.usage, _usage()
    unit, page = 1 if sys.platform == "darwin" else 1024, resource.getpagesize()
    rise: int = (process.ru_maxrss - process_before.ru_maxrss) * unit
    own: int = (thread.ru_minflt - thread_before.ru_minflt) * page
    others: int = (process.ru_minflt - process_before.ru_minflt) * page - own
    return min(rise, max(own, rise - others))
