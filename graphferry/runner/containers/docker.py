"""Starts containers through Docker's API. Run as a program, it removes them after a run.

The `docker` package is slow to import, so this module is imported only by a run that needs it.
"""

import io
import logging
import os
import sys
import tarfile
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import docker
from docker.errors import APIError, DockerException, NotFound

from graph_core import exact_json
from graph_core.errors import ConfigError, GraphferryError
from graph_core.exact_json import JsonObject
from graphferry.runner.containers.container import Container
from graphferry.runner.processes import cleanup_process
from graphferry.runner.processes.workspace import Workspace

log = logging.getLogger(__name__)

_FILES = "/graphferry"


class DockerEngine:
    """A connection to Docker or Podman, for one run."""

    def __init__(self, workspace: Workspace, *, keep_containers: bool) -> None:
        self._api = _connect()
        self._keeps = keep_containers
        self._cleanup = workspace.add_cleanup(
            [sys.executable, "-P", "-m", __name__, "keep" if keep_containers else "remove"],
            failure="Containers named graphferry-… may be left, with keys in them. Remove them.",
        )

    def labels_of(self, image: str) -> dict[str, str] | None:
        """Returns an image's labels, or None if the engine does not have it."""
        with _doing(f"inspect {image}"), suppress(NotFound):
            return dict(self._api.inspect_image(image)["Config"].get("Labels") or {})
        return None

    def pull(self, image: str) -> None:
        with _doing(f"pull {image}"):
            for progress in self._api.pull(image, stream=True, decode=True):
                if "error" in progress:
                    raise DockerException(progress["error"])

    def start(
        self, image: str, command: str, files: Mapping[str, Any], body: JsonObject
    ) -> Container:
        """Starts a connector. `body` is the rest of the API's request to create its container."""
        with_input = command == "write"
        arguments = [word for name in files for word in (f"--{name}", f"{_FILES}/{name}.json")]
        body = body | {
            "Image": image,
            "Cmd": [command, *arguments],
            "Labels": body.get("Labels", {}) | {"graphferry.folder": str(Path.cwd())},
            "Volumes": body.get("Volumes", {}) | {_FILES: {}},
            "Tty": False,
            **dict.fromkeys(("AttachStdout", "AttachStderr"), True),
            **dict.fromkeys(("AttachStdin", "OpenStdin", "StdinOnce"), with_input),
            # The exit code is asked for after the exit, and a second start would have no input.
            "HostConfig": body["HostConfig"]
            | {"AutoRemove": False, "RestartPolicy": {"Name": "no"}},
        }
        name = f"graphferry-{command}-{uuid.uuid4().hex[:10]}"
        with _doing(f"start {image}"):
            os.write(self._cleanup, f"{name}\n".encode())
            self._api.create_container_from_config(body, name)
            _put(self._api, name, files)
            container = Container(self._api, name, with_input=with_input)
            self._api.start(name)
        if self._keeps:
            log.info("The container %s, of %s, will be kept.", name, image)
        return container


def _connect() -> docker.APIClient:
    try:
        return docker.from_env().api
    except DockerException as error:
        where = f" at {host}" if (host := os.environ.get("DOCKER_HOST")) else ""
        cause: BaseException = error
        while cause.__context__:
            cause = cause.__context__
        raise ConfigError(
            f"No container engine answers{where} ({getattr(cause, 'strerror', None) or cause}). "
            "Start Docker, or set DOCKER_HOST to the socket of Docker or Podman."
        ) from None


@contextmanager
def _doing(what: str) -> Iterator[None]:
    try:
        yield
    except (DockerException, OSError) as error:
        reason = str(getattr(error, "explanation", None) or error).strip().rstrip(".")
        raise GraphferryError(f"Cannot {what}: {reason}.") from None


def _put(api: docker.APIClient, container: str, files: Mapping[str, Any]) -> None:
    """Uploads JSON files into a volume of the container's own.

    Any user of the container can read them there, and no other user of this machine.
    """
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, value in files.items():
            content, entry = exact_json.encode(value), tarfile.TarInfo(f"{name}.json")
            entry.size, entry.mode = len(content), 0o444
            archive.addfile(entry, io.BytesIO(content))
        end = packed.tell() + 2 * tarfile.BLOCKSIZE
    packed.truncate(end)  # Podman may fail on the padding that follows an archive's end.
    if files:
        api.put_archive(container, _FILES, packed.getvalue())


def _clean_up(fate: str) -> int:
    api, failures = _connect(), 0
    names = cleanup_process.wait_for_runner().decode().split()
    # The destination goes first, before it can take the end of its input for success.
    for name in reversed(names):
        with suppress(APIError):  # Most have exited.
            api.kill(name)
    for name in names:
        try:
            if fate == "keep":
                _put(api, name, {"config": {}})
            else:
                api.remove_container(name, v=True, force=True)
        except APIError as error:
            failures += not isinstance(error, NotFound)
    return min(failures, 1)


if __name__ == "__main__":
    sys.exit(_clean_up(sys.argv[1]))
