"""Tracks whether the source succeeded or failed, and how much it read.

The end of the input proves nothing, since a source that crashes ends it too.
"""

import msgspec

from destination_graph.config import DestinationConfig
from destination_graph.records.streams import Streams
from graph_core.airbyte import messages
from graph_core.dialects.interface import Graph
from graph_core.exact_json import JsonObject

UNDER_AIRBYTE = (
    "Airbyte's platform reports a source's success, or a request to clear data, only to a "
    "destination whose definition has supportsRefreshes"
)


class SourceStatus:
    """What the source's messages have said so far. Commits and pruning depend on it."""

    def __init__(self, config: DestinationConfig, streams: Streams, graph: Graph) -> None:
        self.summary: messages.ReadSummary | None = None
        """Only our own source gives one."""
        self.error: str | None = None
        """The first error that the source reported, or that records were lost on the way."""
        self.records = 0
        self.is_destination = False
        """Whether the source reads the very graph that is written."""
        self._config, self.streams, self._graph = config, streams, graph
        self._succeeded = False
        self._complete: set[str] = set()
        self.source_config: JsonObject = {}
        """Only Faros's sources give theirs."""
        self._has_state = False
        self.is_truncation = any(stream.truncates for stream in streams.values())
        self.is_under_platform = self.is_truncation
        """Whether Airbyte's platform runs us. It also shows that by numbering its states."""

    def observe(self, message: JsonObject) -> None:
        """Takes note of a message that is not a record."""
        if not self.error and (reported := messages.reported_error(message)):
            self.error = f"the source reported an error: {reported.rstrip('.')}"
        if message["type"] == "STATE":
            self.is_under_platform |= "id" in message["state"]
            self._has_state |= not _is_blank(message["state"])
        match message:
            case {"type": "STATE", "read": {"graph": str()} as summary}:
                self.summary = msgspec.convert(summary, messages.ReadSummary)
                self.is_destination = self.summary.graph == self._graph.instance
                if self.is_under_platform and not self.error and (lost := self.lost_records):
                    self.error = (
                        f"{lost}. Airbyte drops a record that it cannot parse, such as one with a "
                        "number of over 1,000 digits"
                    )
            case {"sourceStatus": {"status": "SUCCESS"}}:
                self._succeeded = True
            case {"redactedConfig": dict(source_config)}:
                self.source_config = source_config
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
        is_trusted = self.has_reported_success or self._config.skip_source_success_check
        return is_trusted and not self.failure

    @property
    def is_fatal(self) -> bool:
        """Whether the source has failed, and the settings make that fail the run."""
        return bool(self.failure and self._config.fail_on_source_error)

    @property
    def is_empty(self) -> bool:
        return not (self.records or self.summary or self._has_state)

    @property
    def lost_records(self) -> str | None:
        if self.summary and self.records < self.summary.records:
            return f"only {self.records} of {self.summary.records} records arrived"
        return None

    @property
    def has_reported_success(self) -> bool:
        if self.summary or self._succeeded:
            return True
        # A status names its stream without the runner's prefix.
        return all(
            any(name == done or name.endswith(f"__{done}") for done in self._complete)
            for name in self.streams
        )


def _is_blank(state: JsonObject) -> bool:
    """Whether a state holds nothing, like those that Airbyte's platform makes up."""
    own = (state.get("stream") or {}).get("stream_state")
    return not (own or state.get("data") or state.get("global"))
