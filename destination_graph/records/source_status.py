"""What the input proves about the source's read. The end of the input proves nothing."""

import os
from collections.abc import Collection

import msgspec

from destination_graph.config import DestinationConfig
from destination_graph.records.streams import DEFAULT_ORIGIN, connection_origin, is_graph_stream
from graph_core.airbyte import messages
from graph_core.airbyte.catalog import ConfiguredStream
from graph_core.airbyte.messages import ReadSummary
from graph_core.exact_json import JsonObject
from graph_core.model.schema import Schema

UNDER_AIRBYTE = (
    "Airbyte's platform reports a source's success, or a request to clear data, only to a "
    "destination whose definition has supportsRefreshes"
)
_UNDER_RUNNER = "If it never does, and its records are all there, set skip_source_success_check"


class NoCleanUp(Exception):  # noqa: N818 (an answer, not a failure)
    """Says why nothing may be deleted."""


class SourceStatus:
    def __init__(self, config: DestinationConfig, streams: dict[str, ConfiguredStream]) -> None:
        self.summary: ReadSummary | None = None
        """Only our own source gives one."""
        self.error: str | None = None
        """Tells of the first that the source reported, or of records lost on the way."""
        self.records = 0
        self._config, self._streams = config, streams
        self._succeeded = False
        self._complete: set[str] = set()
        self._source_config: JsonObject = {}
        self._has_state = False
        self.is_truncation = any(stream.truncates for stream in streams.values())
        self._is_under_platform = self.is_truncation
        """Airbyte's platform also shows itself by numbering the states that it passes on."""

    def observe(self, message: JsonObject) -> None:
        if not self.error and (reported := messages.reported_error(message)):
            self.error = f"the source reported an error: {reported.rstrip('.')}"
        if message["type"] == "STATE":
            self._is_under_platform |= "id" in message["state"]
            self._has_state |= not _is_blank(message["state"])
        match message:
            case {"type": "STATE", "read": {"graph": str()} as summary}:
                self.summary = msgspec.convert(summary, ReadSummary)
                if self._is_under_platform and not self.error and (lost := self._lost_records):
                    self.error = (
                        f"{lost}. Airbyte drops a record that it cannot parse, such as one with a "
                        "number of over 1,000 digits"
                    )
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
            return self.error
        if self.summary and not self.summary.finished:
            return "the input ended before the source had finished"
        return None

    @property
    def is_success(self) -> bool:
        return not self.failure and (self._is_proven or self._config.skip_source_success_check)

    @property
    def is_clear(self) -> bool:
        """Whether this is Airbyte's "Clear data", which runs an empty source."""
        return self.is_truncation and self._is_empty and self._is_proven and not self.failure

    @property
    def requires_clean_up(self) -> bool:
        """Whether an overwrite that can remove nothing fails the run, and does not just warn.

        Our runner chooses overwrite for every whole read, and itself sees a source fail.
        """
        if os.environ.get("GRAPHFERRY_RUNNER") or not self._config.fail_on_source_error:
            return False
        return self._is_under_platform or self._is_empty or not self.is_success

    @property
    def _is_empty(self) -> bool:
        return not (self.records or self.summary or self._has_state)

    @property
    def _lost_records(self) -> str | None:
        if self.summary and self.records < self.summary.records:
            return f"only {self.records} of {self.summary.records} records arrived"
        return None

    @property
    def _is_proven(self) -> bool:
        if self.summary or self._succeeded:
            return True
        # A status names its stream without the runner's prefix.
        return all(
            any(name == done or name.endswith(f"__{done}") for done in self._complete)
            for name in self._streams
        )

    def models_read_whole(self, written: Collection[str], *, transformed: bool) -> set[str]:
        """The models in which a row that this run did not write is stale."""
        if fault := self.failure or self._lost_records:
            raise NoCleanUp(fault)
        # When a source fails, the platform ends our input just as it does after a whole read.
        is_trusted = self._config.skip_source_success_check and not self._is_under_platform
        if not self._is_proven and (self._is_empty or not is_trusted):
            advice = _UNDER_RUNNER if os.environ.get("GRAPHFERRY_RUNNER") else UNDER_AIRBYTE
            raise NoCleanUp(f"the source did not report success. {advice}")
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

    def models_to_clear(self, schema: Schema, *, transformed: bool) -> set[str]:
        """The models in which every row of the connection's origin is to go."""
        # The catalog of a clear leaves out the connection's other streams, whose rows must stay.
        for name in self._streams:
            if not is_graph_stream(name):
                raise NoCleanUp(f"the rows of the stream {name} cannot be told from other streams'")
        origin = connection_origin(self._config, self._streams)
        if self._config.accept_input_records_origin or origin == DEFAULT_ORIGIN:
            raise NoCleanUp(
                "nothing tells which rows this connection wrote. That takes an origin of its own, "
                "with accept_input_records_origin set to false"
            )
        models = {name for name, model in schema.models.items() if not model.is_plain}
        if transformed and "*" not in self._config.jsonata_destination_models:
            models &= set(self._config.jsonata_destination_models)
        if not models:
            raise NoCleanUp("no model both has origins and may be cleaned up")
        return models

    def _foreign_read(self, written: Collection[str]) -> tuple[set[str], bool]:
        for name, stream in self._streams.items():
            if (stream.sync_mode, stream.destination_sync_mode) != ("full_refresh", "overwrite"):
                raise NoCleanUp(f"the stream {name} sends only some of its rows")
        told = self._source_config
        if told.get("query") or told.get("backfill"):
            raise NoCleanUp("the source read only part of its data")
        every_model = not told.get("models_filter") and told.get("bucket_total", 1) == 1
        return set(written).difference(told.get("skip_reset_models") or ()), every_model


def _is_blank(state: JsonObject) -> bool:
    """As the states are that the platform itself makes up."""
    own = (state.get("stream") or {}).get("stream_state")
    return not (own or state.get("data") or state.get("global"))
