"""Bounds on the time, the memory and the size of values that an expression takes for one record.

`check` runs between steps, and in every loop that can outgrow its input. The bounds on size keep
the work between two checks small.
"""

import resource
import sys
import threading
import time
from typing import Any

from destination_graph.transform.jsonata_patches.engine import RefusedError
from graph_core import exact_json
from graph_core.airbyte.messages import MAX_LINE_BYTES
from graph_core.errors import GraphferryError

MAX_SEQUENCE_ITEMS = 1_000_000
MAX_CHARACTERS = MAX_LINE_BYTES
MAX_MEMORY_BYTES = 512 << 20
_SECONDS_BETWEEN_CHECKS = 0.01

_record = threading.local()


def start(seconds: float) -> None:
    """Begins a record, in this thread."""
    now = time.monotonic()
    _record.deadline, _record.next_check = now + seconds, now + _SECONDS_BETWEEN_CHECKS
    _record.peak = _peak_memory()


def check(*_: Any) -> None:
    now = time.monotonic()
    if now < _record.next_check:
        return
    if now > _record.deadline:
        raise TimeoutError
    _record.next_check = now + _SECONDS_BETWEEN_CHECKS
    if _peak_memory() - _record.peak > MAX_MEMORY_BYTES:
        # Not one to skip: the peak never falls, so each such record could take that much more.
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
    """A part that occurs many times counts each time, but is measured once."""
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


def _peak_memory() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
