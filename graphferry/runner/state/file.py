"""Saves a source's state in a file, with the graphs and settings that it is valid for."""

import logging
import os
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from graph_core import exact_json
from graph_core.airbyte.progress import LastWrite, Progress
from graph_core.config import files
from graph_core.errors import ConfigError, GraphferryError
from graph_core.exact_json import JsonObject

log = logging.getLogger(__name__)

FORMAT, VERSION = "graphferry-state", 1
_WAY_OUT = "Delete it to copy everything again."
IF_NO_STATE = "If the file is something else, keep it, and name another with --state."


@dataclass(frozen=True)
class Place:
    """Where a graph is, and which graph it is."""

    address: str
    identity: str
    """Differs when another graph has taken the address; stays when a file has moved."""


Instant = Annotated[datetime, msgspec.Meta(tz=True)]


class Freshness(msgspec.Struct):
    """What `status` goes by."""

    succeeded: Instant | None = None
    """When the last run that succeeded ended."""
    models: dict[str, Instant | None] = {}
    """For each model, all that the source held at this time has arrived."""
    selected: list[str] = []
    """The models of the last run."""
    version: Literal[1] = 1


class Saved(msgspec.Struct):
    """The content of a state file."""

    source: Place
    destination: Place | None
    shape: str | None
    """A digest of the settings that shape the rows."""
    last_writes: dict[str, LastWrite] = msgspec.field(default={}, name="witnesses")
    """The last write to each model."""
    rejects: list[str] = []
    """The rejects files of unfinished runs, whose skipped rows no exit code has reported yet."""
    state: Any = None
    written: float = 0
    """For a local graph, the time of its last write when this state was saved."""
    freshness: Freshness | None = None


def read_saved(path: Path) -> Saved | None:
    """Reads a state file. None if there is none, or if it holds only another runner's state."""
    stored = _read(path)
    return _parse(stored, path) if _is_ours(stored) else None


def _read(path: Path) -> Any:
    try:
        return files.read_json(path) if path.exists() else None
    except ConfigError as error:
        raise ConfigError(f"{error} {_WAY_OUT} {IF_NO_STATE}") from None


def _is_ours(stored: Any) -> bool:
    return type(stored) is dict and stored.get("format") == FORMAT


def _parse(stored: JsonObject, name: Path) -> Saved:
    if stored.get("version") != VERSION:
        raise ConfigError(
            f"{name} has format version {stored.get('version')}, and this graphferry "
            f"reads {VERSION}. Upgrade graphferry."
        )
    try:
        return msgspec.convert(stored, Saved)
    except msgspec.ValidationError as error:
        raise ConfigError(f"{name} is damaged: {error}. {_WAY_OUT}") from None


class StateFile:
    """Loads a run's state, and replaces the file atomically whenever a state is confirmed."""

    def __init__(self, path: Path, fresh: Saved, last_write: Callable[[], float] = float) -> None:
        self.path, self.saved = path.resolve(), fresh
        self._name, self._last_write = path, last_write
        self._on_disk = b""
        self._earlier_rejects: list[str] = []

    def load(self) -> str | None:
        """Reads the file. Returns why its state is no longer valid, or None if it is."""
        if _is_ours(stored := _read(self._name)):
            return self._adopt(_parse(stored, self._name))
        if type(stored) is dict and str(stored.get("format")).startswith("graphferry-"):
            raise ConfigError(
                f"{self._name} belongs to another command. Name another with --state."
            )
        if stored:
            log.info("%s does not say which graphs it is for, and is taken on trust.", self._name)
            self.saved.state = stored
        return None

    def _adopt(self, old: Saved) -> str | None:
        new, doubt = self.saved, None
        for side in ("source", "destination"):
            was, now = getattr(old, side), getattr(new, side)
            if not (was and now) or was.identity == now.identity:
                continue
            if was.address != now.address:
                raise ConfigError(
                    f"{self._name} belongs to a copy whose {side} is {was.address}, not "
                    f"{now.address}. Give this copy its own --state file, or delete that one."
                )
            doubt = doubt or f"The {side} is a new graph"
        if doubt:
            return doubt
        if new.shape not in (None, old.shape):
            return "Settings that shape the rows have changed"
        new.state, new.last_writes, new.rejects = old.state, old.last_writes, old.rejects
        new.written, new.freshness = old.written, old.freshness
        self._on_disk, self._earlier_rejects = self._encoded(), list(old.rejects)
        return None

    def forget(self) -> None:
        self.saved.state, self.saved.last_writes, self.saved.freshness = None, {}, None
        self.forget_rejects()

    def forget_rejects(self) -> None:
        self.saved.rejects, self._earlier_rejects = [], []

    def add_progress(self, progress: Progress) -> None:
        """Notes the destination's last writes and rejects file, to be saved with the next state."""
        if progress.rejects_file and progress.rejects_file not in self.saved.rejects:
            self.saved.rejects.append(progress.rejects_file)
        merged = {**self.saved.last_writes, **progress.last_writes}
        self.saved.last_writes = {model: write for model, write in merged.items() if write}

    def confirm(self, state: JsonObject) -> None:
        """Saves the `state` of a message that the destination has acknowledged."""
        self.saved.state = _combined(self.saved.state, state)
        self.saved.written = self._last_write()
        self.save()

    def finish(self) -> bool:
        """Ends a successful run. Returns whether the runs that it resumed had skipped rows."""
        earlier = self._earlier_rejects
        if earlier:
            log.warning(
                "Before it was resumed, this copy skipped the rows in %s.", ", ".join(earlier)
            )
        if self.saved.rejects and self._on_disk:
            self.forget_rejects()
            self.save()
        return bool(earlier)

    def save(self) -> None:
        if (encoded := self._encoded()) != self._on_disk:
            replace_file(self._name, encoded)
            self._on_disk = encoded

    def _encoded(self) -> bytes:
        members = msgspec.to_builtins(self.saved, builtin_types=[Decimal])
        wrapped = {"format": FORMAT, "version": VERSION, **members}
        for name in ("written", "freshness"):
            if not wrapped[name]:
                del wrapped[name]
        return msgspec.json.format(exact_json.encode(wrapped)) + b"\n"


def replace_file(name: Path, content: bytes) -> None:
    """Replaces a state file atomically. The caller holds its lock."""
    path = name.resolve()
    draft = path.with_name(f"{path.name}.new")
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as f:
            f.write(content)
            f.flush()
            os.fsync(f.fileno())
        draft.replace(path)
    except OSError as error:
        raise GraphferryError(f"Cannot save {name}: {error.strerror}.") from None


def _combined(earlier: Any, state: JsonObject) -> Any:
    """Merges a new state into the earlier one: a list of messages, or a legacy state's data."""
    if state.get("type") not in ("STREAM", "GLOBAL"):
        return state.get("data")
    state = {name: state[name] for name in ("type", "stream", "global") if name in state}
    if state["type"] == "GLOBAL" or type(earlier) is not list:
        return [state]
    by_stream = {}
    for message in (*earlier, state):
        match message:
            case {"stream": {"stream_descriptor": {"name": name} as descriptor}}:
                by_stream[name, descriptor.get("namespace")] = message
    return list(by_stream.values())
