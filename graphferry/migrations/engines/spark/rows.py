"""Reads, caches and writes rows in the tasks of a Spark cluster."""

import pickle
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.taskcontext import TaskContext

from graph_core.errors import GraphferryError
from graphferry.migrations.engines import planning, spark_types
from graphferry.migrations.engines.spark.task import Task
from graphferry.migrations.platform_api import Batches, Destination, Load, SparkLoad
from graphferry.migrations.rows import CountRows, Rows, Step
from graphferry.migrations.unique_keys import KeyedLoad

_PACKED = "packed binary, rows long"
"""Anything can travel in a DataFrame of this form."""


@dataclass
class _Outcome:
    receipt: Any = None
    error: GraphferryError | None = None
    stored: int = 0
    in_doubt: int | None = 0


class SparkRows(Rows):
    """Rows that are spread over a cluster."""

    is_distributed = True

    def __init__(self, frame: planning.DataFrame, schema: pa.Schema, produce: Step) -> None:
        """On a worker, `produce` turns a partition of the frame into the rows."""
        self._frame, self.schema, self._produce = frame, schema, produce

    @classmethod
    def of(cls, frame: planning.DataFrame) -> "SparkRows":
        schema = planning.arrow_schema(frame)
        return cls(planning.numbered(frame), schema, partial(planning.retyped, schema=schema))

    def batches(self) -> Batches:
        return _unpack(planning.streamed(self._through(_pack, _PACKED)))

    def cached(self, stack: ExitStack, count: CountRows) -> "SparkRows":
        return SparkRows(planning.checkpointed(self._through(_pack, _PACKED)), self.schema, _unpack)

    def mapped(self, step: Step, schema: pa.Schema) -> "SparkRows":
        produce = self._produce  # A task must not hold `self`, with its DataFrame.
        return SparkRows(self._frame, schema, lambda batches: step(produce(batches)))

    def write(self, load: Load, destination: Destination, count: CountRows) -> list[Any]:
        if isinstance(load, SparkLoad):
            return self._insert(load, count)
        # With no shuffle before it, Spark has no reason to run a finished write again.
        rows = self if load.repeat == "staged" else self.cached(ExitStack(), count)
        if isinstance(load, KeyedLoad) and load.key:
            rows._refuse_repeats(load, destination)
        results = rows._through(partial(_write, load, destination), _PACKED)
        if load.repeat != "staged":
            load.in_doubt = None
        try:
            with planning.explained(is_running=True):
                found = results.collect()
        except KeyboardInterrupt:
            with suppress(Exception):  # Tasks must stop before what they staged is removed.
                self._frame.sparkSession.interruptAll()
            raise
        outcomes: list[_Outcome] = [pickle.loads(row.packed) for row in found]
        doubts = [outcome.in_doubt for outcome in outcomes]
        load.stored = sum(outcome.stored for outcome in outcomes)
        load.in_doubt = None if None in doubts else sum(filter(None, doubts))
        if errors := [outcome.error for outcome in outcomes if outcome.error]:
            raise errors[0]
        count(sum(row.rows for row in found))
        return [outcome.receipt for outcome in outcomes]

    def _refuse_repeats(self, load: KeyedLoad, destination: Destination) -> None:
        """Raises if two rows share a key. It needs a shuffle, since a task sees only its own."""

        def digests(batches: Batches) -> Batches:
            with destination.explaining_errors():
                for batch in batches:
                    yield pa.record_batch({"digest": pa.array(load.digests(batch), pa.binary())})

        counts = self._through(digests, "digest binary").groupBy("digest").count()
        with planning.explained(is_running=True):
            if not counts.where("`count` > 1").isEmpty():
                raise load.repeated()

    def _insert(self, load: SparkLoad, count: CountRows) -> list[Any]:
        schema = spark_types.schema_for(self.schema, "the result")
        step = partial(spark_types.conformed, schema=schema, owner="the result")
        frame = planning.checkpointed(self._through(step, planning.spark_schema(schema)))
        with planning.explained(is_running=True):
            count(frame.count())
            load.insert(frame)
        return []

    def _through(self, step: Step, schema: Any) -> planning.DataFrame:
        produce = self._produce
        task = Task(lambda batches: step(batch for batch in produce(batches) if len(batch)))
        return self._frame.mapInArrow(task, schema)


def _packed(data: bytes, rows: int) -> pa.RecordBatch:
    return pa.record_batch({"packed": pa.array([data], pa.binary()), "rows": [rows]})


def _pack(batches: Batches) -> Batches:
    for batch in batches:
        sink, options = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(compression="lz4")
        with pa.ipc.new_stream(sink, batch.schema, options=options) as writer:
            writer.write_batch(batch)
        yield _packed(sink.getvalue().to_pybytes(), len(batch))


def _unpack(batches: Batches) -> Batches:
    for batch in batches:
        for data in batch["packed"]:
            yield from pa.ipc.open_stream(data.as_buffer())


def _write(load: Load, destination: Destination, batches: Batches) -> Batches:
    """Writes one task's rows. Unless the load is staged, an error is returned with the counts."""
    outcome, sizes = _Outcome(), list[int]()
    if load.repeat == "unsafe" and TaskContext.get().attemptNumber():
        lost = "Spark lost a task, and running it again could write its rows twice."
        outcome.in_doubt, outcome.error = None, GraphferryError(lost)
    else:
        try:
            with destination.explaining_errors():
                outcome.receipt = load.write(b for b in batches if not sizes.append(len(b)))  # type: ignore[func-returns-value]
        except GraphferryError as error:
            if load.repeat == "staged":
                raise
            outcome.error = error
        outcome.stored, outcome.in_doubt = load.stored, load.in_doubt
    yield _packed(pickle.dumps(outcome), sum(sizes))
