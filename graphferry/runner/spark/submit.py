"""Sends a task to a Spark worker, and brings its result back."""

import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import msgspec

from graph_core.secrets import scrub
from graphferry.runner.spark.session import PYTHON_ERROR, SparkSession, connected
from graphferry.runner.spark.task import Task, TaskResult

_CHUNK_BYTES = 1 << 20


@contextmanager
def workers(master: str) -> Iterator[Callable[[Task], TaskResult]]:
    """Gives a function that runs a task on the cluster. Tasks left at the end are stopped."""
    with connected(master) as session:
        # Spark logs the plan of a job that is stopped. So a task, with its keys, travels as data
        # that is uploaded beside the plan, which Spark does for all data over this size.
        session.conf.set("spark.sql.session.localRelationCacheThreshold", 0)
        yield partial(_submit, session)


def _submit(session: SparkSession, task: Task) -> TaskResult:
    """Runs a task as a Spark job of its own, so that a lost task loses no other's result."""
    try:
        frame = session.createDataFrame([(pickle.dumps(task),)], "task binary")
        data = b"".join(row.chunk for row in frame.mapInArrow(_work, "chunk binary").collect())
    except Exception as error:  # noqa: BLE001 (the other buckets go on)
        return TaskResult(_explained(scrub(str(error)).strip() or type(error).__name__))
    return msgspec.msgpack.decode(data, type=TaskResult)


def _work(batches: Iterator[Any]) -> Iterator[Any]:
    import pyarrow as pa  # It is an extra.

    [task] = (pickle.loads(task) for batch in batches for task in batch["task"].to_pylist())
    data = msgspec.msgpack.encode(task.perform())
    for start in range(0, len(data), _CHUNK_BYTES):
        yield pa.record_batch({"chunk": [data[start : start + _CHUNK_BYTES]]})


def _explained(text: str) -> str:
    if "No module named 'graphferry" in text:
        return "The worker's Python does not have this version of graphferry. Install it there."
    reason = (PYTHON_ERROR.findall(text) or text.splitlines()[:1])[-1]
    return f"Spark could not run it: {reason[:1000].rstrip('.')}."
