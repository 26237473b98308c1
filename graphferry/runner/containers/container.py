"""Attaches to a container's input and output."""

import io
import logging
import socket
from contextlib import suppress
from threading import Thread
from typing import IO, Any

from docker import APIClient
from docker.utils.socket import STDERR, frames_iter

from graph_core.errors import GraphferryError
from graphferry.runner.containers.output_buffer import OutputBuffer

log = logging.getLogger(__name__)

_BUFFER_BYTES = 1 << 16


class Container:
    """A container with the streams and the methods of a child process."""

    def __init__(self, api: APIClient, container_id: str, *, with_input: bool) -> None:
        """Attaches to a container that has not started, so that none of its output is missed."""
        self._api, self._id = api, container_id
        wanted = {"stream": 1, "stdout": 1, "stderr": 1, "stdin": int(with_input)}
        self._attachment = api.attach_socket(container_id, wanted)
        self._socket: socket.socket = getattr(self._attachment, "_sock", self._attachment)
        self._socket.settimeout(None)  # A connector may be busy for longer than any request.
        output, errors = OutputBuffer(), OutputBuffer()
        self.stdout: IO[bytes] = io.BufferedReader(output, _BUFFER_BYTES)
        self.stderr: IO[bytes] = io.BufferedReader(errors)
        self.stdin: IO[bytes] | None = None
        if with_input:
            self.stdin = io.BufferedWriter(_Input(self._socket), _BUFFER_BYTES)
        self._has_exited = False
        Thread(target=self._receive, args=(output, errors), daemon=True).start()

    def _receive(self, output: OutputBuffer, errors: OutputBuffer) -> None:
        failure = None
        try:
            # An engine resets the connection of a container that left input unread.
            with suppress(ConnectionResetError):
                for stream, data in frames_iter(self._socket, tty=False):
                    (errors if stream == STDERR else output).put(data)
        except OSError as error:
            failure = f"Cannot pass on a container's output: {error.strerror}."
        finally:
            output.end(failure)
            errors.end()
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)  # Frees whoever is still writing.

    def wait(self) -> int:
        try:
            code: int = self._api.wait(self._id)["StatusCode"]
            if code and self._api.inspect_container(self._id)["State"].get("OOMKilled"):
                log.error("A container ran out of memory. Raise --max-mem.")
        except OSError as error:
            raise GraphferryError(f"The container engine stopped answering: {error}.") from None
        self._has_exited = True
        return code

    def kill(self) -> None:
        if not self._has_exited:
            with suppress(OSError):  # It has just exited, or the clean-up process will see to it.
                self._api.kill(self._id)


class _Input(io.RawIOBase):
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        return self._connection.send(data)

    def close(self) -> None:
        if not self.closed:
            super().close()
            with suppress(OSError):
                # A TLS socket's own method would stop decrypting the output that is still to come.
                socket.socket.shutdown(self._connection, socket.SHUT_WR)
