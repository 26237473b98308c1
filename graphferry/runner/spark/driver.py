"""Hands out the buckets, and gathers their outcomes into one state, report and rejects file.

State is kept by model, so the file is that of any other copy, whatever the number of buckets.
"""

import logging
from collections import defaultdict
from dataclasses import replace
from datetime import timedelta

from destination_graph import RejectsFile
from graph_core.airbyte import messages
from graph_core.airbyte.progress import Progress
from graph_core.errors import GraphferryError
from graph_core.prefetch import Prefetcher
from graphferry.runner.prepare import Prepared
from graphferry.runner.spark import submit
from graphferry.runner.spark.task import Task, TaskResult
from graphferry.runner.state.file import StateFile
from graphferry.runner.tracker import Tracker
from source_graphql import SourceConfig, bucket_of, load_state

log = logging.getLogger(__name__)


class Driver:
    """Runs a prepared copy as one Spark task for each bucket that has models."""

    def __init__(self, prepared: Prepared, state: StateFile | None, tracker: Tracker) -> None:
        source, target, spark = prepared.source, prepared.destination, prepared.run.spark
        assert source and source.graph and target and spark  # noqa: PT018
        self._source, self._target, self._state, self._tracker = source, target, state, tracker
        self._master, self._total = spark.master, spark.buckets
        self._rejects = RejectsFile(target.setup.config.get("rejects_file"))
        self._config = SourceConfig.parse(source.setup.config)
        self._identity, self._log_level = source.graph.identity, prepared.workspace.log_level
        lookback = timedelta(seconds=self._config.lookback_seconds)
        self._read = load_state(state.saved.state if state else None, self._identity, lookback)

    def copy(self) -> int:
        """Returns 0, or the exit code for skipped rows."""
        models = defaultdict[int, list[str]](list)
        for model in self._source.models or ():
            models[bucket_of(model.name, self._total)].append(model.name)
        numbers, failures = sorted(models), {}
        self._tracker.buckets = [
            {"bucket": number, "status": "unfinished", "error": None, "models": models[number]}
            for number in numbers
        ]
        tasks = [self._task(number) for number in numbers]
        with submit.workers(self._master) as perform:
            log.info("Running %d of %d buckets on Spark.", len(tasks), self._total)
            for place, result in Prefetcher(*(map(perform, [task]) for task in tasks)):
                number, status = numbers[place], "failed" if result.error else "succeeded"
                self._take(number, result)
                self._tracker.buckets[place] |= {"status": status, "error": result.error}
                if result.error:
                    failures[number] = result.error
                log.info("Bucket %d %s.", number, status)
        if failures:
            listed = "".join(f"\n  - Bucket {n}: {failures[n]}" for n in sorted(failures))
            raise GraphferryError(
                f"{len(failures)} of {len(tasks)} buckets failed. Run the command again to finish "
                f"what is left.{listed}"
            )
        has_ever_skipped = self._state and self._state.finish()
        return messages.EXIT_SKIPPED if has_ever_skipped or self._tracker.rejects_file else 0

    def _task(self, number: int) -> Task:
        source = self._source.setup.config | {"bucket_id": number, "bucket_total": self._total}
        own = {n: p for n, p in self._read.models.items() if bucket_of(n, self._total) == number}
        state = replace(self._read, models=own).dump(compress=False)["data"] if own else None
        rejects = str(self._rejects.path)
        return Task(source, self._target.setup.config, state, self._log_level, rejects)

    def _take(self, number: int, result: TaskResult) -> None:
        for level, text in result.logs:
            log.log(level, "Bucket %d: %s", number, text)
        self._tracker.add_progress(result.progress)
        if result.rejects:  # They must be safe before a state that passes over them.
            self._rejects.add(result.rejects, durably=True)
            self._tracker.rejects_file = str(self._rejects.path)
        if not (self._state and result.saved):
            return
        last_writes, rejects_file = result.saved.last_writes, self._tracker.rejects_file
        self._state.add_progress(Progress(last_writes=last_writes, rejects_file=rejects_file))
        theirs = load_state(result.saved.state, self._identity)
        others = {n: p for n, p in self._read.models.items() if bucket_of(n, self._total) != number}
        self._read.models = others | theirs.models
        self._state.confirm(self._read.dump(compress=self._config.compress_state))
