"""Reads and checks a whole job before any of it is sent."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from graphql import GraphQLSchema

from graph_core.config.files import FileError
from graph_core.errors import ConfigError
from graphferry.imports.events import Listener
from graphferry.imports.job import Job, Task
from graphferry.imports.mutation import Mutation
from graphferry.imports.read.batches import Batch, BatchStore, record_batches, upload_batch
from graphferry.imports.read.descriptors import Contents, read_contents
from graphferry.imports.read.find_files import find_files


@dataclass(eq=False)
class TaskFile:
    """One file of one task. Its batches are sent in order."""

    number: int
    """The task's place in the job, from 0."""
    label: str
    task: Task
    path: Path | None
    start: int
    """Where its batches begin in the store."""
    batches: int = 0
    records: int = 0
    mutation: Mutation | None = None
    """None if the file cannot be read at all."""


class Planner:
    """Finds each task's files, validates their records, and stores them as batches."""

    def __init__(
        self, job: Job, schema: GraphQLSchema | None, store: BatchStore, listener: Listener
    ) -> None:
        self._job, self._store, self._listener = job, store, listener
        self._mutation = cache(partial(Mutation, schema=schema, options=job.options))
        self.files: list[TaskFile] = []

    def batches(self, *, leave_out: Collection[Path]) -> Iterator[tuple[TaskFile, Batch]]:
        """Yields each batch once it is stored, and adds its file to `files`."""
        for number, task in enumerate(self._job.tasks):
            label = self._job.label(number)
            try:
                for path in self._paths(task, leave_out):
                    self.files.append(file := TaskFile(number, label, task, path, self._store.end))
                    for batch in self._batches(file):
                        self._store.add(batch)
                        file.batches += 1
                        file.records += batch.count
                        if path:
                            self._listener.checking(path, file.records)
                        yield file, batch
            except ConfigError as error:
                raise ConfigError(f"[{label}] {error}") from None

    def _paths(self, task: Task, leave_out: Collection[Path]) -> list[Path] | list[None]:
        if task.src or task.patterns or self._job.base:
            self._check_ignored_base(task)
            return find_files(task, self._job.base, leave_out=leave_out)
        if not task.mutation or self._mutation(task.mutation).slot:
            raise ConfigError("The task names no files. Give it `src` or `filter`.")
        return [None]

    def _check_ignored_base(self, task: Task) -> None:
        base = (self._job.options.model_extra or {}).get("base")
        src = task.src.lstrip("/")
        meant, read = Path(str(base).lstrip("/"), src), Path(self._job.base.lstrip("/"), src)
        if base and meant.is_dir() and meant.resolve() != read.resolve():
            raise ConfigError(
                f"options.base is ignored, as in gql-bot, so the files in {meant}/ would not be "
                "sent. Move it to the top level, or remove it."
            )

    def _batches(self, file: TaskFile) -> Iterator[Batch]:
        task, path = file.task, file.path
        if path is None:
            file.mutation = self._mutation(task.mutation)
            yield Batch("its mutation")
            return
        try:
            contents = read_contents(path, needs_mutation=not task.mutation)
            file.mutation = mutation = self._mutation_for(task, path, contents)
            if contents.has_records and not mutation.slot:
                self._leave_records_out(file, mutation)
            yield from map(upload_batch, contents.uploads)
            for source in contents.records:
                yield from record_batches(source, mutation, task.batch_size)
        except FileError as error:
            yield Batch(f"the rest of {path}" if file.batches else str(path), fault=str(error))

    def _leave_records_out(self, file: TaskFile, mutation: Mutation) -> None:
        """Refuses records that the mutation cannot take, or only warns if it is a delete.

        gql-bot runs a task only on a file, so a reset's delete names one that it never uses.
        """
        fault = f"The mutation has no variable for the records of {file.path}."
        if not mutation.removes:
            raise ConfigError(
                f"{fault} Give it a variable or ${{resource_list}}. To send it with no records, "
                "give it a file that holds only `resource_list: []`."
            )
        self._listener.warn(f"[{file.label}] {fault}")

    def _mutation_for(self, task: Task, path: Path, contents: Contents) -> Mutation:
        if not (text := task.mutation or contents.mutation):
            raise ConfigError(f"Neither the task nor {path} has a mutation.")
        try:
            wrapper = task.query_variables or contents.query_variables
            return self._mutation(text, wrapper, bool(contents.uploads))
        except ConfigError as error:
            raise ConfigError(str(error) if task.mutation else f"{path}: {error}") from None
