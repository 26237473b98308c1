"""Decides what an earlier run has left to send."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from data_jobs.imports.batches import Batch, Spool
from data_jobs.imports.journal import START_OVER, Entry, Journal, Key, State
from data_jobs.imports.plan import Unit
from graph_core.errors import ConfigError

Unknown = Literal["stop", "resend", "skip"]
_MOST_NAMED = 50


def entry_for(unit: Unit, index: int, batch: Batch, state: State) -> Entry:
    words = (unit.mutation.text if unit.mutation else "").split()
    digest = hashlib.sha256(" ".join([batch.digest, *words]).encode()).hexdigest()[:32]
    return Entry((unit.number, str(unit.path or ""), index), state, digest)


def batches_to_skip(
    units: list[Unit],
    spool: Spool,
    journal: Journal,
    path: Path,
    *,
    unknown: Unknown,
    warn: Callable[[str], None],
) -> set[Key]:
    earlier, skipped, doubtful = dict(journal.earlier), set[Key](), []
    unfinished: list[Unit] = []
    for unit in units:
        for index, batch in enumerate(spool.read(unit.start, unit.batches)):
            now = entry_for(unit, index, batch, "confirmed")
            was = earlier.pop(now.key, None)
            state, place = was and was.state, f"[{unit.label}] {batch.place}"
            if was and state == "confirmed" and was.digest != now.digest:
                raise ConfigError(
                    f"{place} has changed since {path} noted it as sent. Undo that. {START_OVER}"
                )
            if state == "sent" and unknown == "stop" and not unit.task.idempotent:
                doubtful.append(place)
            elif state == "confirmed" or (state == "sent" and unknown == "skip"):
                skipped.add(now.key)
                _refuse_late_removal(unfinished, unit, path)
            elif unit not in unfinished[-1:] and unit.mutation and unit.mutation.may_remove:
                unfinished.append(unit)
            if state == "sent" and place not in doubtful[-1:]:
                action = "skipped" if now.key in skipped else "sent again"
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
    return skipped


def _refuse_late_removal(unfinished: list[Unit], confirmed: Unit, path: Path) -> None:
    if unfinished and unfinished[0].number < confirmed.number:
        raise ConfigError(
            f"{unfinished[0].label} is unfinished, and could now remove what {confirmed.label} "
            f"has sent since, as {path} notes. {START_OVER}"
        )
