"""Writes rows to hidden staged files, and commits them as one file or a folder of part files."""

import posixpath
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from secrets import token_hex
from typing import NamedTuple

import pyarrow as pa

from graph_core.errors import GraphferryError
from graphferry.migrations import bad_rows
from graphferry.migrations.formats.base import Format, Sink
from graphferry.migrations.platform_api import Batches, Load, RetryableError
from graphferry.migrations.platforms.shared.files import commit_log, group_rows, listing, partitions
from graphferry.migrations.platforms.shared.files.store import Entry, Store, Tree, below

_SIDECAR = re.compile(r"\..*\.crc|_(common_)?metadata|_(committed|started)_.*|.*_\$folder\$")
"""Other writers' metadata about a folder's files. Overwrite removes it with them."""
_CONFLICT = "Another run wrote to this path at the same time."
_GONE = (
    "Staged files have gone. Another run took over, or the workers of a cluster do not share "
    "this folder."
)


class Staged(NamedTuple):
    """A staged file, with its partition folder and its number of rows."""

    path: str
    partition: str
    rows: int


class Layout(NamedTuple):
    """How rows are laid out in files: the format, the partition columns and the number of files."""

    format: Format
    schema: pa.Schema
    columns: Sequence[str]
    files: int | None
    """The number of files in each folder. None gives one for each task."""

    @property
    def in_files(self) -> pa.Schema:
        """The columns that are stored in the files, and not in folder names."""
        return pa.schema([field for field in self.schema if field.name not in self.columns])


class _Staging(Load):
    def __init__(self, store: Store, folder: str, layout: Layout, is_distributed: bool) -> None:
        self._store, self._folder, self._layout = store, folder, layout
        self._is_relayed = is_distributed and layout.files is not None
        self._run, self._is_new = commit_log.new_run(), store.find(folder) is None

    def write(self, batches: Batches) -> list[Staged]:
        batches = filter(len, batches)
        if (first := next(batches, None)) is None:
            return []
        batches = chain([first], batches)
        return [self._relay(batches)] if self._is_relayed else self._stage(batches)

    def _stage(self, batches: Batches) -> list[Staged]:
        columns, count = self._layout.columns, self._layout.files or 1
        if not columns and count == 1:
            return [self._part("", batches, is_in_order=True)]
        parts = group_rows.parts(batches, columns, count, self._layout.in_files)
        return [self._part(partition, rows) for partition, rows in parts]

    def _part(self, partition: str, batches: Batches, *, is_in_order: bool = False) -> Staged:
        path, schema = self._own(token_hex(8)), self._layout.in_files
        writing = self._layout.format.writing
        with self._store.create(path) as out, writing(Sink(out), schema) as write:

            def send(batch: pa.RecordBatch) -> None:
                write(batch if is_in_order else batch.drop_columns(group_rows.PLACE.name))

            rows = 0
            for batch in batches:
                try:
                    send(batch)
                except GraphferryError as error:
                    # The search writes some rows again, to a file that is then discarded.
                    reason, place, count = bad_rows.located(error, batch, 0, send)
                    if not is_in_order and count > 1:
                        raise
                    before = (
                        rows + place if is_in_order else batch[group_rows.PLACE.name][place].as_py()
                    )
                    raise bad_rows.at_rows(reason, before, count) from error
                rows += len(batch)
        return Staged(path, partition, rows)

    def _relay(self, batches: Batches) -> Staged:
        """Stages a task's rows as Arrow for the commit to format, since tasks share no file."""
        path = self._own(token_hex(8))
        with self._store.create(path) as out, pa.ipc.new_stream(out, self._layout.schema) as writer:
            for batch in batches:
                writer.write_batch(batch)
        return Staged(path, "", 0)

    def _relayed(self, parts: Sequence[Staged]) -> Batches:
        for part in parts:
            if not (entry := self._store.find(part.path)):
                raise RetryableError(_GONE)
            with self._store.open(entry) as file:
                yield from pa.ipc.open_stream(file)

    def _parts(self, receipts: Sequence[list[Staged]]) -> list[Staged]:
        parts = list(chain.from_iterable(receipts))
        return self._stage(self._relayed(parts)) if parts and self._is_relayed else parts

    def _empty_part(self) -> Staged:
        columns = self._layout.columns
        return self._part(partitions.folder_of(columns, [None] * len(columns)), ())

    def _own(self, kind: str) -> str:
        return commit_log.path_of(self._folder, self._run, kind)

    def _publish(self, staged: str, path: str) -> None:
        try:
            self._store.publish(staged, path)
        except FileNotFoundError:
            self.in_doubt = 0
            raise RetryableError(_GONE) from None


class FileLoad(_Staging):
    """A load that writes one file, and publishes it atomically."""

    def __init__(
        self, store: Store, path: str, layout: Layout, *, is_distributed: bool, may_exist: bool
    ) -> None:
        super().__init__(store, posixpath.dirname(path), layout._replace(files=1), is_distributed)
        self._path, self._may_exist = path, may_exist

    def commit(self, receipts: Sequence[list[Staged]]) -> None:
        (part,) = self._parts(receipts) or [self._empty_part()]
        if not self._may_exist and self._store.find(self._path):
            raise RetryableError(_CONFLICT)
        self.in_doubt = part.rows
        self._publish(part.path, self._path)
        self.stored, self.in_doubt = part.rows, 0

    def close(self) -> None:
        with suppress(PermissionError):  # A drop box may take files and not list them.
            commit_log.finish_or_undo(self._store, self._folder, self._run)
            commit_log.recover(self._store, self._folder)
        if self._is_new:
            self._store.prune(self._folder)


class FolderLoad(_Staging):
    """A load that adds part files to a folder or replaces its files, through the commit log."""

    def __init__(
        self,
        store: Store,
        folder: str,
        layout: Layout,
        *,
        is_distributed: bool,
        old: list[Entry] | None,
    ) -> None:
        """`old` lists the files to replace. With None, the new files are appended."""
        super().__init__(store, folder, layout, is_distributed)
        self._old, self._is_done = old, False
        self._adding: list[str] = []

    def commit(self, receipts: Sequence[list[Staged]]) -> None:
        store, folder, parts = self._store, self._folder, self._parts(receipts)
        commit_log.recover(store, folder, sparing=self._run)
        if not parts and self._old is None and self._has_data():
            self._is_done = True
            return
        parts = parts or [self._empty_part()]
        suffix, rows = self._layout.format.suffix, sum(part.rows for part in parts)
        numbers = dict.fromkeys((part.partition for part in parts), -1)
        staged = {}
        for part in parts:
            number = numbers[part.partition] = numbers[part.partition] + 1
            stem = partitions.path_of(part.partition, f"part-{number:05}-{self._run}")
            staged[stem + suffix] = part.path
        if not self._begin(staged):
            self._add(staged)
            self.in_doubt = rows or None
            self._publish(self._own("ticket"), self._own("done"))
        self.stored, self.in_doubt, self._is_done = rows, 0, True

    def _add(self, staged: dict[str, str]) -> None:
        store, folder = self._store, self._folder
        self._adding = [posixpath.join(folder, name) for name in staged]
        with ThreadPoolExecutor(store.AT_ONCE) as pool:
            list(pool.map(self._publish, staged.values(), self._adding))
        is_at_risk = self._layout.columns and isinstance(store, Tree)
        if is_at_risk and set(self._adding).difference(e.path for e in store.walk(folder)):
            if not store.find(self._own("ticket")):
                raise RetryableError(_GONE)
            raise GraphferryError(
                f"The disk does not keep the values of {', '.join(self._layout.columns)} apart as "
                "names of folders. They may differ only in letter case. Change groupbyfields."
            )
        self._adding = []

    def _has_data(self) -> bool:
        return bool(listing.data_in(self._folder, listing.entries_in(self._store, self._folder)))

    def _begin(self, staged: dict[str, str]) -> bool:
        """Starts the commit.

        Returns True if the store has already replaced the folder atomically.
        """
        store, folder = self._store, self._folder
        if self._old is None:
            commit_log.begin(store, folder, self._run, list(staged), [])
            return False
        hidden = set(store.walk(folder)).difference(self._old)
        sidecars = [entry for entry in hidden if self._old and _SIDECAR.fullmatch(entry.name)]
        commit_log.begin(store, folder, self._run, list(staged), self._old + sidecars)
        # Each run shows its plan before it looks, so of two that overlap, one at least gives way.
        others = [own for run, own in commit_log.runs(store, folder).items() if run != self._run]
        entries = listing.entries_in(store, folder)
        if any("plan" in own for own in others) or listing.data_in(folder, entries) != self._old:
            raise RetryableError(_CONFLICT)
        kept = {below(folder, e.path) for e in set(entries).difference(self._old, sidecars)}
        is_all_ours = all(name == listing.SUCCESS or self._run in name for name in kept)
        return bool(self._old) and is_all_ours and store.swap(folder, staged)

    def close(self) -> None:
        store, folder = self._store, self._folder
        commit_log.discard(store, folder, self._adding)  # A run that took over may have missed one.
        commit_log.finish_or_undo(store, folder, self._run)
        if self._is_done:
            with store.create(posixpath.join(folder, listing.SUCCESS)):
                pass
        elif self._is_new:
            store.prune(folder)
