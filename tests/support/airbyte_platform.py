"""A stand-in for Airbyte's platform: one connection, whose connectors run as processes.

Each behaviour is from airbytehq/airbyte-platform, in the file that is named beside it. Most are in
airbyte-container-orchestrator.
"""

import json
import subprocess
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from decimal import Context, Decimal
from itertools import count
from pathlib import Path

from tests.support.graphs import encode
from tests.support.programs import environment

MAX_DIGITS = 1000


@dataclass
class Job:
    failures: list = field(default_factory=list)
    delivered: list = field(default_factory=list)
    """What the destination was sent."""
    logs: list = field(default_factory=list)

    @property
    def records(self):
        return [message["record"] for message in self.delivered if message["type"] == "RECORD"]


class Connection:
    def __init__(
        self,
        source,
        source_config,
        destination,
        destination_config,
        *,
        modes=("incremental", "append"),
        prefix="",
        namespace=None,
        supports_refreshes=False,
    ):
        """`source` and `destination` are command lines.

        A custom connector never supports refreshes: defaultDefinitionVersionFromCreate, in
        ActorDefinitionHandlerHelper.kt, leaves that off. ConnectorRegistryConverters.kt takes it
        from a registry's entry.
        """
        self.source, self.source_config = source, source_config
        self.destination, self.destination_config = destination, destination_config
        self.modes, self.prefix, self.namespace = modes, prefix, namespace
        self.supports_refreshes = supports_refreshes
        self.states, self.streams = {}, []
        self._generation, self._job_ids = 0, count(41)

    def discover(self):
        done = _run(self.source, "discover", config=self.source_config)
        [found] = [m for m in _parsed(done.stdout, Job()) if m["type"] == "CATALOG"]
        self.streams = found["catalog"]["streams"]
        return self

    def sync(self):
        return self._replicate(self.modes, self._read)

    def refresh(self, *, is_retry=False):
        """The job "Refresh and remove records". A retry keeps the state (AttemptHandler.kt)."""
        assert self.supports_refreshes
        if not is_retry:
            self._start_generation()
        return self._replicate(self.modes, self._read, is_truncated=True)

    def clear(self):
        """The job "Clear data", which overwrites from an empty source (CatalogTransforms.kt)."""
        return self._replicate(("full_refresh", "overwrite"), self._read_nothing)

    def _start_generation(self):
        """Before the connectors start, whatever becomes of them (AttemptHandler.kt)."""
        self.states, self._generation = {}, self._generation + 1

    def _read(self, catalog, job):
        files = {"config": self.source_config, "catalog": catalog}
        files |= {"state": list(self.states.values())} if self.states else {}
        done = _run(self.source, "read", **files)
        return _parsed(done.stdout, job), done.returncode

    def _read_nothing(self, catalog, job):
        """With no stored state to null, EmptyAirbyteSource.kt gives only statuses."""
        names = [stream["name"] for stream in self.streams]
        return [_status(name, status) for name in names for status in ("STARTED", "COMPLETE")], 0

    def _replicate(self, modes, read, *, is_truncated=False):
        """The source runs to its end first, as if the queues between the two had no limit."""
        if modes[0] == "full_refresh":
            self._start_generation()
        job, catalog = Job(), self._catalog(modes, is_truncated or modes[1] == "overwrite")
        messages, code = read(catalog, job)
        job.delivered = [self._mapped(message) for message in self._passed_on(messages, job)]
        if code:
            job.failures.append(f"The source exited with {code}.")
        elif self.supports_refreshes:
            # For every stream, whatever the source said (StreamStatusCompletionTracker.kt).
            job.delivered += [self._mapped(_status(s["name"], "COMPLETE")) for s in self.streams]
        for entry in catalog["streams"]:
            self._rename(entry["stream"], "name")
        # After a failure, too, the input just ends (DestinationWriter, in ReplicationTask.kt). The
        # destination is told to stop only after that, so at worst it runs to its end, as here.
        lines = b"".join(encode(message) + b"\n" for message in job.delivered)
        done = _run(
            self.destination, "write", lines, config=self.destination_config, catalog=catalog
        )
        for message in _parsed(done.stdout, job):
            if message["type"] == "STATE":
                self._save(message["state"])
        if done.returncode:
            job.failures.append(f"The destination exited with {done.returncode}.")
        return job

    def _catalog(self, modes, is_truncated):
        entry = {"sync_mode": modes[0], "destination_sync_mode": modes[1]}
        if self.supports_refreshes:
            entry |= {
                "destination_sync_mode": "append",  # DefaultProtocolSerializer.kt
                "generation_id": self._generation,  # CatalogGenerationSetter.kt
                "minimum_generation_id": self._generation if is_truncated else 0,
                "sync_id": next(self._job_ids),
            }
        return {"streams": [{"stream": deepcopy(stream)} | entry for stream in self.streams]}

    def _passed_on(self, messages, job):
        """Only records and states (MessageProcessor, in ReplicationTask.kt)."""
        fields = {stream["name"]: stream["json_schema"]["properties"] for stream in self.streams}
        ids, since_state = count(1), 0
        for message in messages:
            match message:
                case {"type": "RECORD", "record": record}:
                    kept = fields[record["stream"]]  # FieldSelector.kt
                    record["data"] = {k: v for k, v in record["data"].items() if k in kept}
                    since_state += 1
                    yield message
                case {"type": "STATE", "state": state}:  # StateEnricher.kt, StateWithId.kt
                    state.setdefault("sourceStats", {"recordCount": float(since_state)})
                    state.setdefault("id", next(ids))
                    since_state = 0
                    yield message
                # trackEstimates, in StatsTracker.kt, unboxes both numbers.
                case {"trace": {"estimate": sizes}} if {"row_estimate", "byte_estimate"} - {*sizes}:
                    job.failures.append("NullPointerException in trackEstimates")
                    return

    def _mapped(self, message):
        """NamespacingMapper, in Mapper.kt."""
        match message:
            case {"record": record}:
                self._rename(record, "stream")
            case {"state": {"type": "STREAM", "stream": held}} | {"trace": {"stream_status": held}}:
                self._rename(held["stream_descriptor"], "name")
        return message

    def _rename(self, held, key):
        held[key] = self.prefix + held[key]
        held |= {"namespace": self.namespace} if self.namespace else {}

    def _save(self, state):
        """Under the source's name (Mapper.kt), and with no other member (SyncPersistence.kt)."""
        assert "id" in state, "State message does not contain id"  # StateWithId.kt
        name = state["stream"]["stream_descriptor"]["name"].removeprefix(self.prefix)
        stream = state["stream"] | {"stream_descriptor": {"name": name}}
        self.states[name] = {"type": "STREAM", "stream": stream}


def _status(name, status):
    body = {"stream_descriptor": {"name": name}, "status": status}
    trace = {"type": "STREAM_STATUS", "emitted_at": 1.0, "stream_status": body}
    return {"type": "TRACE", "trace": trace}


def _run(program, command, stdin=b"", **files):
    flags = []
    for name, content in files.items():
        Path(f"{command}-{name}.json").write_bytes(encode(content))
        flags += [f"--{name}", f"{command}-{name}.json"]
    return subprocess.run(
        [*program, command, *flags], input=stdin, capture_output=True, env=environment()
    )


def _parsed(output, job):
    """Drops a line that cannot be parsed (VersionedAirbyteStreamFactory.kt).

    Nulls stay, and so do members that the protocol does not name: its messages all allow them.
    """
    messages = []
    for line in output.splitlines():
        with suppress(ValueError):
            messages.append(json.loads(line, parse_int=_number, parse_float=_number))
    for message in messages:
        match message:
            case {"trace": {"error": {"message": text}}}:
                job.failures.append(text)
            case {"log": {"message": text}}:
                job.logs.append(text)
    return messages


def _number(text):
    """What Jackson 2.17 makes of it, with the settings of Jsons.kt and MoreMappers.kt."""
    if sum(map(str.isdigit, text)) > MAX_DIGITS:
        raise ValueError("Number value length exceeds the maximum allowed")
    number = Decimal(text).normalize(Context(prec=MAX_DIGITS))
    return int(number) if number == number.to_integral_value() else number
