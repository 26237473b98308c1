"""Decides what an earlier run has left to send."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec.structs import replace

from graph_core.errors import ConfigError
from graphferry.imports.plan import Unit
from graphferry.imports.read.batches import Batch, Spool
from graphferry.imports.send.resume_file import START_OVER, Entry, Journal, Key, State

Unknown = Literal["stop", "resend", "skip"]
_MOST_NAMED = 50


def entry_for(unit: Unit, index: int, batch: Batch, state: State) -> Entry:
    words = (unit.mutation.text if unit.mutation else "").split()
    digest = hashlib.sha256(" ".join([batch.digest, *words]).encode()).hexdigest()[:32]
    return Entry((unit.number, str(unit.path or ""), index), state, digest)


class Remainder(NamedTuple):
    skipped: set[Key]
    answers: list[Entry]
    """The user's word on batches that may have run. Noted, it outlasts a later, different one."""


def remainder(
    units: list[Unit],
    spool: Spool,
    journal: Journal,
    path: Path,
    *,
    unknown: Unknown,
    warn: Callable[[str], None],
) -> Remainder:
    earlier, left, doubtful = dict(journal.earlier), Remainder(set(), []), []
    unfinished: list[Unit] = []
    for unit in units:
        # An idempotent task's batches are never put to the user, so no answer is about them.
        answer = "resend" if unit.task.idempotent else unknown
        for index, batch in enumerate(spool.read(unit.start, unit.batches)):
            now, place = entry_for(unit, index, batch, "refused"), f"[{unit.label}] {batch.place}"
            was = earlier.pop(now.key, now)
            if was.state == "sent" and answer == "stop":
                doubtful.append(place)
            elif was.state == "confirmed" or (was.state == "sent" and answer == "skip"):
                if was.digest != now.digest:
                    raise ConfigError(
                        f"{place} has changed since {path} noted it as sent. Undo that, and put "
                        f"new records in a new file. {START_OVER}"
                    )
                left.skipped.add(now.key)
                _refuse_late_removal(unfinished, unit, path)
            elif unit not in unfinished[-1:] and unit.mutation and unit.mutation.may_remove:
                unfinished.append(unit)
            if was.state == "sent" and answer != "stop":
                is_skipped = answer == "skip"
                left.answers.append(replace(now, state="confirmed") if is_skipped else now)
                action = "skipped" if is_skipped else "sent again"
                warn(f"{place} may have run before, and is {action}.")
    for (number, file, _), entry in earlier.items():
        if entry.state != "refused":
            raise ConfigError(
                f"{path} notes a batch of {file or 'no file'} in task {number + 1}, which the job "
                f"no longer has. {START_OVER}"
            )
    if doubtful:
        more = len(doubtful) - _MOST_NAMED
        raise ConfigError(
            "These may have run, whole or in part:\n"
            + "".join(f"  {place}\n" for place in doubtful[:_MOST_NAMED])
            + f"  and {more:,} more\n" * (more > 0)
            + "Look at the service, then run again with --unknown resend or --unknown skip."
        )
    return left


def _refuse_late_removal(unfinished: list[Unit], confirmed: Unit, path: Path) -> None:
    if unfinished and unfinished[0].number < confirmed.number:
        raise ConfigError(
            f"{unfinished[0].label} is unfinished, and could now remove what {confirmed.label} "
            f"has sent since, as {path} notes. {START_OVER}"
        )
