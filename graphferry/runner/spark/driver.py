"""Hands out the buckets, and gathers their outcomes into one state, report and rejects file.

State is kept by model, so the file is that of any other copy, whatever the number of buckets.
"""

import logging
from collections import defaultdict
from dataclasses import replace
from datetime import timedelta

from graph_core.airbyte import messages
from graph_core.errors import GraphferryError
from graph_core.prefetch import Prefetcher
from graphferry.runner.containers.rejects import RejectsFile
from graphferry.runner.counts import RunCounts
from graphferry.runner.plan import Run
from graphferry.runner.prepare import OpenConnector
from graphferry.runner.spark import submit, unsupported
from graphferry.runner.spark.task import Outcome, Task
from graphferry.runner.state.file import StateFile
from source_graphql.config import SourceConfig
from source_graphql.plan import bucket_of
from source_graphql.state import stored as source_state

log = logging.getLogger(__name__)


class Driver:
    def __init__(
        self,
        run: Run,
        source: OpenConnector,
        target: OpenConnector,
        state: StateFile | None,
        report: RunCounts,
    ) -> None:
        assert run.spark
        unsupported.check_graphs(source, target, run.spark.buckets)
        self._source, self._target, self._state, self._report = source, target, state, report
        self._master, self._total = run.spark.master, run.spark.buckets
        self._rejects = RejectsFile(target.end.config.get("rejects_file"))
        self._config = SourceConfig.parse(source.end.config)
        lookback = timedelta(seconds=self._config.lookback_seconds)
        stored = state.saved.state if state else None
        self._read = source_state.load(stored, source.place.identity, lookback)

    def copy(self, log_level: str) -> int:
        """Returns 0, or the exit code for skipped rows."""
        models = defaultdict[int, list[str]](list)
        for model in self._source.models or ():
            models[bucket_of(model.name, self._total)].append(model.name)
        numbers, failures = sorted(models), {}
        self._report.buckets = [
            {"bucket": number, "status": "unfinished", "error": None, "models": models[number]}
            for number in numbers
        ]
        tasks = [self._task(number, log_level) for number in numbers]
        with submit.workers(self._master) as perform:
            log.info("Running %d of %d buckets on Spark.", len(tasks), self._total)
            for place, outcome in Prefetcher(*(map(perform, [task]) for task in tasks)):
                number, status = numbers[place], "failed" if outcome.error else "succeeded"
                self._take(number, outcome)
                self._report.buckets[place] |= {"status": status, "error": outcome.error}
                if outcome.error:
                    failures[number] = outcome.error
                log.info("Bucket %d %s.", number, status)
        if failures:
            listed = "".join(f"\n  - Bucket {n}: {failures[n]}" for n in sorted(failures))
            raise GraphferryError(
                f"{len(failures)} of {len(tasks)} buckets failed. Run the command again to finish "
                f"what is left.{listed}"
            )
        has_ever_skipped = self._state and self._state.finish()
        return messages.EXIT_SKIPPED if has_ever_skipped or self._report.rejects_file else 0

    def _task(self, number: int, log_level: str) -> Task:
        source = self._source.end.config | {"bucket_id": number, "bucket_total": self._total}
        own = {n: p for n, p in self._read.models.items() if bucket_of(n, self._total) == number}
        state = replace(self._read, models=own).dump(compress=False)["data"] if own else None
        return Task(source, self._target.end.config, state, log_level, str(self._rejects.path))

    def _take(self, number: int, outcome: Outcome) -> None:
        for level, text in outcome.logs:
            log.log(level, "Bucket %d: %s", number, text)
        self._report.absorb(outcome.report)
        if outcome.rejects:  # They must be safe before a state that passes over them.
            self._rejects.add(outcome.rejects, durably=True)
            self._report.rejects_file = str(self._rejects.path)
        if not (self._state and outcome.saved):
            return
        self._state.saved.witnesses |= outcome.saved.witnesses
        self._state.take({"rejects_file": self._report.rejects_file})
        theirs = source_state.load(outcome.saved.state, self._source.place.identity, timedelta())
        others = {n: p for n, p in self._read.models.items() if bucket_of(n, self._total) != number}
        self._read.models = others | theirs.models
        self._state.confirm(self._read.dump(compress=self._config.compress_state))
