"""Decides which batches a resumed import skips, and which it sends."""

import hashlib
from collections.abc import Callable
from typing import Literal

from msgspec.structs import replace

from graph_core.errors import ConfigError
from graphferry.imports.plan import TaskFile
from graphferry.imports.read.batches import Batch, BatchStore
from graphferry.imports.send.resume_file import START_OVER, Entry, Key, ResumeFile, State

IfUnknown = Literal["stop", "resend", "skip"]
_MAX_LISTED = 50


def entry_for(file: TaskFile, index: int, batch: Batch, state: State) -> Entry:
    words = (file.mutation.text if file.mutation else "").split()
    digest = hashlib.sha256(" ".join([batch.digest, *words]).encode()).hexdigest()[:32]
    return Entry((file.number, str(file.path or ""), index), state, digest)


def plan_resume(
    files: list[TaskFile],
    store: BatchStore,
    resume_file: ResumeFile,
    unknown: IfUnknown,
    warn: Callable[[str], None],
) -> tuple[set[Key], list[Entry]]:
    """Compares the job's batches with the file's. Raises ConfigError if resuming is not safe.

    Returns the batches to skip, and the user's answers for those that may have run, which must be
    recorded before anything is sent. Once recorded, an answer is final.
    """
    path, earlier = resume_file.path, dict(resume_file.earlier)
    skipped, answers, in_doubt = set(), [], []
    unfinished: list[TaskFile] = []  # Those that may delete, and have a batch left to send.
    for file in files:
        # If the task is idempotent, a batch that may have run is always sent again.
        answer = "resend" if file.task.idempotent else unknown
        for index, batch in enumerate(store.read(file.start, file.batches)):
            now, place = entry_for(file, index, batch, "refused"), f"[{file.label}] {batch.place}"
            was = earlier.pop(now.key, now)
            if was.state == "sent" and answer == "stop":
                in_doubt.append(place)
            elif was.state == "confirmed" or (was.state == "sent" and answer == "skip"):
                if was.digest != now.digest:
                    raise ConfigError(
                        f"{place} has changed since {path} recorded it as sent. Undo that, and put "
                        f"new records in a new file. {START_OVER}"
                    )
                skipped.add(now.key)
                if unfinished and unfinished[0].number < file.number:
                    raise ConfigError(
                        f"{unfinished[0].label} is unfinished, and could now remove what "
                        f"{file.label} has sent since, according to {path}. {START_OVER}"
                    )
            elif file not in unfinished[-1:] and file.mutation and file.mutation.may_remove:
                unfinished.append(file)
            if was.state == "sent" and answer != "stop":
                is_skipped = answer == "skip"
                answers.append(replace(now, state="confirmed") if is_skipped else now)
                action = "skipped" if is_skipped else "sent again"
                warn(f"{place} may have run before, and is {action}.")
    for (number, name, _), entry in earlier.items():
        if entry.state != "refused":
            raise ConfigError(
                f"{path} lists a batch of {name or 'no file'} in task {number + 1}, which the job "
                f"no longer has. {START_OVER}"
            )
    if in_doubt:
        more = len(in_doubt) - _MAX_LISTED
        raise ConfigError(
            "These may have run, whole or in part:\n"
            + "".join(f"  {place}\n" for place in in_doubt[:_MAX_LISTED])
            + f"  and {more:,} more\n" * (more > 0)
            + "Look at the service, then run again with --unknown resend or --unknown skip."
        )
    return skipped, answers
