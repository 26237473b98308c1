"""Starts both connectors, and pipes the source's messages to the destination.

The destination's confirmations go to the state. Nothing is queued here: a slow destination fills
the pipe, and the source waits.
"""

import logging
import os
from contextlib import ExitStack, suppress
from pathlib import Path
from threading import Thread
from typing import IO, Any

import msgspec

from graph_core import exact_json
from graph_core.airbyte import messages
from graph_core.airbyte.progress import Progress
from graph_core.errors import GraphferryError
from graph_core.exact_json import JsonObject
from graphferry.runner import capture
from graphferry.runner.prepare import OpenConnector, Prepared
from graphferry.runner.prepare.shortcuts import source_shortcuts
from graphferry.runner.processes.connector import (
    Child,
    Connector,
    Program,
    describe_exit,
    show_stderr,
)
from graphferry.runner.processes.spec_check_discover import messages_in, show_log
from graphferry.runner.processes.threads import InProcess
from graphferry.runner.state.file import StateFile
from graphferry.runner.tracker import Tracker

log = logging.getLogger(__name__)

_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_OUR_RECORD = b'{"type":"RECORD","record":{"stream":"'


def transfer(
    prepared: Prepared, state: StateFile | None, tracker: Tracker, output: IO[bytes] | None = None
) -> int:
    """Moves the records on this machine. Returns 0, or the exit code for skipped rows.

    Records that are to be shown go to `output`.
    """
    run, target, pipe = prepared.run, prepared.destination, Pipe(prepared, state, tracker)
    saved = state.saved.state if state else None
    with ExitStack() as stack:
        nowhere = stack.enter_context(Path(os.devnull).open("wb"))
        copy = stack.enter_context(capture.created(run.capture)) if run.capture else None
        reading = _start_source(prepared, saved)
        if target is None:
            pipe.to_output(capture.captured(reading, copy or output or nowhere), nowhere)
            return 0
        files = {"config": target.setup.config, "catalog": prepared.destination_catalog}
        code = pipe.to_destination(
            capture.captured(reading, copy) if copy else reading,
            _connector(prepared, target).start(prepared.workspace, "write", files),
            output or nowhere,
        )
    if target.backup:
        is_continued = bool(saved) and not run.reads_everything
        return target.backup.complete(target.setup, code, tracker, is_continued=is_continued)
    return code


def _start_source(prepared: Prepared, state: Any) -> Child:
    if prepared.source is None:
        assert isinstance(prepared.run.source, Path)
        return capture.Replay(prepared.run.source)
    config = prepared.source.setup.config | source_shortcuts(prepared)
    files = {"config": config, "catalog": prepared.source_catalog}
    files |= {"state": state} if state else {}
    return _connector(prepared, prepared.source).start(prepared.workspace, "read", files)


def _connector(prepared: Prepared, side: OpenConnector) -> Connector:
    connector = side.setup.connector
    if prepared.run.in_process and side.graph and isinstance(connector, Program):
        return InProcess(connector.name, side.graph)
    return connector


class Pipe:
    """Connects the connectors of one run, and raises the first failure of either.

    When one of our own connectors fails, the error has the class that it had in the connector.
    """

    def __init__(self, prepared: Prepared, state: StateFile | None, tracker: Tracker) -> None:
        source, target = prepared.source, prepared.destination
        self._tracker, self._is_replay = tracker, source is None
        self._state = state if target and not target.is_dry_run else None
        self._prefix = prepared.run.stream_prefix if target else ""
        self._source_is_ours = bool(source and source.graph)
        self._destination_is_ours = bool(target and target.graph)
        self._failure: GraphferryError | None = None
        self._is_input_whole = False

    def to_destination(self, source: Child, destination: Child, results: IO[bytes]) -> int:
        """Runs both connectors to their end. Returns 0, or the exit code for skipped rows."""
        assert destination.stdin
        assert destination.stdout
        stderr = show_stderr(destination, "DST")
        feeder = Thread(target=self._feed, args=(source, destination), daemon=True)
        feeder.start()
        try:
            with destination.stdout:
                self._listen(destination.stdout, results)
            code = destination.wait()
            # Noted before the source is killed, or that would pass for the cause.
            has_skipped = self._destination_is_ours and code == messages.EXIT_SKIPPED
            if (code and not has_skipped) or not self._is_input_whole:
                early = "" if code else " before it had read its input"
                self._fail(f"The destination {describe_exit(code)}{early}.")
        finally:
            destination.kill()
            source.kill()
        feeder.join(2)
        stderr.join(2)
        if self._failure:
            raise self._failure
        has_ever_skipped = self._state and self._state.finish()
        return messages.EXIT_SKIPPED if has_ever_skipped else code

    def to_output(self, source: Child, output: IO[bytes]) -> None:
        """Runs the source alone, and writes its messages to `output`."""
        try:
            self._forward(source, output)
        finally:
            source.kill()
            output.flush()
        if self._failure:
            raise self._failure

    def _fail(self, reason: str, kind: type[GraphferryError] = GraphferryError) -> None:
        self._failure = self._failure or kind(reason)  # Later failures follow from the first.

    def _feed(self, source: Child, destination: Child) -> None:
        sink = destination.stdin
        assert sink
        with suppress(OSError), sink:  # A destination that is gone is reported by its exit.
            try:
                self._forward(source, sink)
            except BrokenPipeError:
                raise
            except Exception as error:  # noqa: BLE001 (the input must not just end)
                is_ours = isinstance(error, GraphferryError)
                self._fail(str(error) if is_ours else f"The pipe failed: {error!r}.")
                source.kill()
            if self._failure and self._destination_is_ours:
                # It stores what it has and confirms that, but cleans nothing up.
                messages.Output(sink).send(messages.error_trace(self._failure))
            elif self._failure:
                destination.kill()  # It would take the end of its input for success.
            sink.flush()
            self._is_input_whole = True

    def _forward(self, source: Child, sink: IO[bytes]) -> None:
        assert source.stdout
        stderr = source.stderr and show_stderr(source, "SRC")
        our_record = _OUR_RECORD + exact_json.encode(self._prefix)[1:-1]
        step = self._tracker.step
        step.waits_for = "source"
        with source.stdout:
            for number, line in messages.lines(source.stdout, "the source's output"):
                step.waits_for = "destination"
                if self._source_is_ours and line.startswith(_OUR_RECORD):
                    sink.writelines((our_record, memoryview(line)[len(_OUR_RECORD) :], b"\n"))
                else:
                    self._take_line(source, number, line, sink)
                step.waits_for = "source"
        code = source.wait()
        step.name, step.waits_for = "finishing", "destination"
        if stderr:
            stderr.join(2)
        if code:
            self._fail(f"The source {describe_exit(code)}.")

    def _take_line(self, source: Child, number: int, line: bytes, sink: IO[bytes]) -> None:
        try:
            message = messages.parse(line)
        except ValueError as error:
            self._broken_line(source, number, line, error)
        else:
            self._pass_on(message, line, sink)

    def _broken_line(self, source: Child, number: int, line: bytes, error: ValueError) -> None:
        assert source.stdout
        if line.startswith(b'{"type": "DEBUG"'):  # How the Python CDK logs under --debug.
            return
        if not source.stdout.read(1) and source.wait():
            return  # It died in the middle of a line, which its exit will say.
        raise GraphferryError(
            f"Line {number} of the source's output is not an Airbyte message: {error}."
        )

    def _pass_on(self, message: JsonObject, line: bytes, sink: IO[bytes]) -> None:
        self._notice(message, "SRC", is_ours=self._source_is_ours)
        if message["type"] == "RECORD":
            stream = str(message["record"].get("stream"))
            is_graph = stream.endswith(messages.GRAPH_STREAM)
            name = messages.subject_of(message["record"]) if is_graph else stream
            self._tracker.add({"read": {name: 1}})
            if (renamed := self._prefixed(stream)) != stream:
                line = _renamed(line, renamed)
            sink.write(line + b"\n")
        elif message["type"] == "STATE":
            sink.write(line + b"\n")
            sink.flush()
        else:
            match message:
                # Destinations wait for a stream's status, under the name that its records have.
                case {"trace": {"stream_status": {"stream_descriptor": {"name": str(name)} as it}}}:
                    it["name"] = self._prefixed(name)
                    messages.Output(sink).send(message)
                case {"type": "TRACE"} if self._destination_is_ours:
                    messages.Output(sink).send(message)

    def _prefixed(self, stream: str) -> str:
        is_done = self._is_replay and stream.startswith(self._prefix)
        return stream if is_done else self._prefix + stream

    def _listen(self, output: IO[bytes], results: IO[bytes]) -> None:
        for message, line in messages_in(output, "the destination's output", "DST"):
            self._notice(message, "DST", is_ours=self._destination_is_ours)
            if message["type"] == "RECORD":
                results.write(line + b"\n")
            elif (state := self._state) and messages.is_checkpoint(message):
                state.confirm(message["state"])
        results.flush()

    def _notice(self, message: JsonObject, tag: str, *, is_ours: bool) -> None:
        """Shows a message's log, and notes the progress or the failure that it reports."""
        error = messages.reported_error(message)
        match message:
            # Faros's destination logs the rows that it loses, and exits with 0.
            case {"log": {"level": level, "message": text}} if level == "FATAL" or (
                level == "ERROR" and tag == "DST"
            ):
                error = str(text)
            case {"trace": {"error": {"stack_trace": str(stack_trace)}}}:
                log.debug("[%s] %s", tag, stack_trace)
        if message["type"] == "LOG" and not (self._is_replay and tag == "SRC"):
            show_log(message, tag)
            self._tracker.add_progress(progress := Progress.from_message(message))
            if tag == "DST" and (state := self._state):
                state.add_progress(progress)
        if error and is_ours:
            self._fail(error, messages.error_class(message))
        elif error:
            side = "source" if tag == "SRC" else "destination"
            self._fail(f"The {side} reported an error: {error}")
            self._state = None  # Faros's connectors go on to checkpoint past what they lost.


def _renamed(line: bytes, stream: str) -> bytes:
    """Changes the stream's name, and not a byte of the data."""
    message = _members(line)
    record = _members(message["record"]) | {"stream": stream}
    return exact_json.encode(message | {"record": record})
