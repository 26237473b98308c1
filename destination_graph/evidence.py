"""What the input proves about the source's read. The end of the input proves nothing."""

from collections.abc import Collection

import msgspec

from destination_graph.config import DestinationConfig
from graph_core import airbyte
from graph_core.airbyte import ReadSummary
from graph_core.catalog import ConfiguredStream
from graph_core.exact_json import Object


class NoCleanUp(Exception):  # noqa: N818 (an answer, not a failure)
    """Says why nothing may be deleted."""


class Evidence:
    def __init__(self, config: DestinationConfig, streams: dict[str, ConfiguredStream]) -> None:
        self.summary: ReadSummary | None = None
        """Only our own source gives one."""
        self.error: str | None = None
        """The first that the source reported."""
        self.records = 0
        self._config, self._streams = config, streams
        self._succeeded = False
        self._complete: set[str] = set()
        self._source_config: Object = {}

    def observe(self, message: Object) -> None:
        self.error = self.error or airbyte.reported_error(message)
        match message:
            case {"type": "STATE", "read": {"graph": str()} as summary}:
                self.summary = msgspec.convert(summary, ReadSummary)
            case {"sourceStatus": {"status": "SUCCESS"}}:
                self._succeeded = True
            case {"redactedConfig": dict(source_config)}:
                self._source_config = source_config
            case {"streamStatus": {"status": "SUCCESS", "name": str(name)}} | {
                "trace": {
                    "stream_status": {
                        "status": "COMPLETE",
                        "stream_descriptor": {"name": str(name)},
                    }
                }
            }:
                self._complete.add(name)

    @property
    def failure(self) -> str | None:
        if self.error:
            return f"the source reported an error: {self.error.rstrip('.')}"
        if self.summary and not self.summary.finished:
            return "the input ended before the source had finished"
        return None

    @property
    def is_success(self) -> bool:
        if self.failure:
            return False
        if self.summary or self._succeeded or self._config.skip_source_success_check:
            return True
        # A status names its stream without the runner's prefix.
        return all(
            any(name == done or name.endswith(f"__{done}") for done in self._complete)
            for name in self._streams
        )

    def models_read_whole(self, written: Collection[str], *, transformed: bool) -> set[str]:
        """The models in which a row that this run did not write is stale."""
        if not self.is_success:
            raise NoCleanUp(self.failure or "the source did not report success")
        if self.summary and self.records < self.summary.records:
            raise NoCleanUp(f"only {self.records} of {self.summary.records} records arrived")
        if self.summary and self.summary.is_subset and not self._config.mirror:
            raise NoCleanUp("the source read a subset")
        if self.summary:
            whole, every_model = set(self.summary.whole), self.summary.every_model
        else:
            whole, every_model = self._foreign_read(written)
        if not whole:
            raise NoCleanUp("the source read no model whole")
        if not transformed:
            return whole
        if not every_model:
            raise NoCleanUp("the expression could also make rows from models that were not read")
        if not (named := set(self._config.jsonata_destination_models)):
            raise NoCleanUp("jsonata_destination_models names no model")
        # An expression that gives a model no row is more likely wrong than meant to empty it.
        fed = set(written) if self.summary else whole
        return fed if "*" in named else fed & named

    def _foreign_read(self, written: Collection[str]) -> tuple[set[str], bool]:
        for name, stream in self._streams.items():
            if (stream.sync_mode, stream.destination_sync_mode) != ("full_refresh", "overwrite"):
                raise NoCleanUp(f"the stream {name} sends only some of its rows")
        told = self._source_config
        if told.get("query") or told.get("backfill"):
            raise NoCleanUp("the source read only part of its data")
        every_model = not told.get("models_filter") and told.get("bucket_total", 1) == 1
        return set(written).difference(told.get("skip_reset_models") or ()), every_model
