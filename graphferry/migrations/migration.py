"""Runs one migration: its pre commands, the rows, verification, and its post commands."""

import logging
from collections.abc import Iterable
from contextlib import ExitStack
from threading import Event
from typing import Literal

from graph_core.errors import GraphferryError
from graphferry.errors import VerificationError
from graphferry.migrations.cursors import Saved, State
from graphferry.migrations.engines.base import Engine
from graphferry.migrations.job.model import Job, Migration
from graphferry.migrations.opening import Opener
from graphferry.migrations.platform_api import Load, PlatformConfig, RetryableError, Source
from graphferry.migrations.platforms.shared.save_modes import UpsertDestination
from graphferry.migrations.reports.model import MigrationResult
from graphferry.migrations.rows import Rows
from graphferry.migrations.verify import verify

log = logging.getLogger(__name__)

FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 1.0, 60.0


class MigrationRunner:
    """Runs one migration, retries it where that is safe, and keeps its result up to date."""

    def __init__(
        self,
        job: Job,
        migration: Migration,
        result: MigrationResult,
        engine: Engine,
        stop: Event,
        state: State | None = None,
    ) -> None:
        self._job, self._migration, self._result = job, migration, result
        self._engine, self._stop, self._state = engine, stop, state
        self._opener = Opener(migration, engine, state)
        self._sources, self._destination = self._opener.sources, self._opener.destination
        self._is_prepared = self._is_ignored = False
        self._is_repeatable = True
        self.reached: list[Saved] = []

    def run(self) -> None:
        """Runs it. Post commands follow verification, so that a watermark moves only after it."""
        self.move()
        self.conclude()
        if self._state and self.reached:
            self._state.save(self.reached)

    def move(self) -> None:
        """Runs the pre commands, and writes and verifies the rows."""
        self._command("pre", self._sources)
        while not self._attempt():
            wait = FIRST_WAIT_SECONDS * 2 ** (self._result.attempts - 1)
            self._stop.wait(min(wait, LONGEST_WAIT_SECONDS))

    def conclude(self) -> None:
        """Does what must wait until the rows are committed."""
        if not self._is_ignored:
            self._command("post", [*self._sources, self._destination])

    def _attempt(self) -> bool:
        self._result.attempts += 1
        try:
            with ExitStack() as stack:
                self._move(stack)
        except RetryableError as error:
            if not self._is_repeatable or self._result.attempts > self._job.no_of_retries:
                raise
            log.warning("%s Trying again.", error)
            if self._result.step == "writing" and (self._result.rows or self._result.rows_in_doubt):
                self._result.rows_in_doubt = None  # They stay, whatever the next attempt does.
            return False
        return True

    def _move(self, stack: ExitStack) -> None:
        destination, is_verified = self._destination, self._job.verifymigration
        opener, increment = self._opener, self._opener.increment
        rows = self._open(stack)  # A bad source or query shows before a command can delete.
        if not self._is_prepared and destination.commands("pre"):
            self._is_repeatable = False
            self._command("pre", [destination])
            self._is_prepared = self._is_repeatable = True
            if increment or any(s.platform == destination.platform for s in self._sources):
                rows = self._open(stack)
        may_wipe = destination.effect == "replace" and (opener.is_blank or not rows.schema.names)
        is_cached = any(map(destination.overlaps, self._sources)) or is_verified or may_wipe
        if is_cached:
            self._step("reading")
            rows = rows.cached(stack, self._count)
        if may_wipe and not (rows.schema.names and any(map(len, rows.batches()))):
            raise GraphferryError(
                "The source has no rows and no columns, so it cannot replace the destination. "
                "Check that the export which makes it has finished."
            )
        before = None
        if is_verified and destination.effect == "append":
            before = opener.read_back(rows, stack).cached(stack, lambda _: self._count(0))
        if isinstance(destination, UpsertDestination) and destination.effect == "upsert":
            destination._source_key = destination._source_key or opener.source_key()
        self._write(rows, None if is_cached or rows.is_distributed else opener.direct)
        if is_verified and not self._is_ignored:
            self._result.step = "verifying"
            self._verify(rows, before, opener.read_back(rows, stack))
        if increment:
            self.reached = increment.finish()
            self._result.notes += filter(None, [increment.note])

    def _open(self, stack: ExitStack) -> Rows:
        self._step("opening")
        return self._opener.rows(stack)

    def _write(self, rows: Rows, direct: Source | None) -> None:
        self._step("writing")
        if not rows.schema.names:
            return
        with self._destination.explaining_errors():
            load = self._destination.load(rows.schema, is_distributed=rows.is_distributed)
        if load is None:
            self._is_ignored = True
            self._result.notes.append(
                "The destination exists and savemode is Ignore, so nothing was written, "
                "and no post command ran."
            )
            return
        try:
            with self._destination.explaining_errors():
                if load.computed and not self._job.verifymigration:
                    raise GraphferryError(
                        f"The column {load.computed[0]} is generated. Set verifymigration, to have "
                        "it computed there and compared, or leave it out with mappings."
                    )
                piped = load.pipe(direct, self._count) if direct else None
                load.commit(piped or rows.write(load, self._destination, self._count))
        except BaseException:
            self._note_partial_write(load)
            raise
        finally:
            self._close(load)
        self._is_repeatable, self._result.rows_in_doubt = False, 0

    def _note_partial_write(self, load: Load) -> None:
        self._result.rows = load.stored
        if self._result.rows_in_doubt is not None:
            self._result.rows_in_doubt = load.in_doubt
        # A second read may give other rows: with new uuid() keys, or changed by the first write.
        is_deterministic = not (
            self._migration.sql or any(map(self._destination.overlaps, self._sources))
        )
        is_untouched = (load.stored, load.in_doubt) == (0, 0)
        self._is_repeatable = is_untouched or (load.repeat == "upsert" and is_deterministic)

    def _close(self, load: Load) -> None:
        try:
            with self._destination.explaining_errors():
                load.close()
        except GraphferryError as error:
            self._result.notes.append(f"Staged rows may be left behind. {error}")

    def _verify(self, rows: Rows, before: Rows | None, after: Rows) -> None:
        try:
            verify(rows, before, after, self._destination.effect, self._count)
        except VerificationError:
            self._result.verification = "failed"
            raise
        self._result.verification = "passed"

    def _command(self, stage: Literal["pre", "post"], configs: Iterable[PlatformConfig]) -> None:
        for config in configs:
            for number, command in enumerate(config.commands(stage), 1):
                self._count(0)
                self._result.step = f"{stage} command {number}"
                with config.explaining_errors():
                    command()

    def _step(self, step: str) -> None:
        self._count(0)
        self._result.step, self._result.rows = step, 0

    def _count(self, rows: int) -> None:
        if self._stop.is_set():
            raise KeyboardInterrupt
        self._result.rows += rows
