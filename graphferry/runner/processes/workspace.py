"""The temporary folder and the child processes of one run. Neither outlives it."""

import fcntl
import json
import logging
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Any, Self

from destination_graph import MASK_KEY_VARIABLE
from graph_core import exact_json, secrets
from graph_core.airbyte.executable import LATER
from graph_core.errors import ConfigError
from graphferry.runner.processes import cleanup_process

log = logging.getLogger(__name__)

KEY_VARIABLES = (
    "SRC_API_KEY",
    "DST_API_KEY",
    "FAROS_API_KEY",
    "HASURA_ADMIN_SECRET",
    "GRAPHFERRY_SERVE_KEY",
    MASK_KEY_VARIABLE,
)
BASIC_VARIABLES = re.compile(
    r"PATH|HOME|USER|LOGNAME|LANG|LC_\w+|TZ|TMPDIR|PYTHON(PATH|HOME)|LD_LIBRARY_PATH"
)
"""What any program needs to start."""
NETWORK_VARIABLES = re.compile(
    r"SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|(?i:(https?|all|no)_proxy)"
)
_PIPE_BYTES, _PIPE_BUFFER_BYTES = 1 << 20, 1 << 16
_SECONDS_FOR_A_THREAD = 2


class Workspace:
    """Starts connectors with only their own secrets, and removes them and their files after."""

    def __init__(self, *, log_level: str = "info") -> None:
        self.log_level = log_level
        self.variables = {"LOG_LEVEL": log_level, "GRAPHFERRY_RUNNER": "1"}
        """What every connector is told."""
        self.reserved: set[str] = set()
        """The variables that the user has named for a connector. No other gets them."""
        self.threads: list[Thread] = []
        """The connectors that are threads. One that is killed ends only once the other is too."""
        # A connector gets its own key in its config, and has no business with the other's.
        self._env = {name: value for name, value in os.environ.items() if name not in KEY_VARIABLES}
        self._env |= self.variables
        # Otherwise glibc keeps a heap for each thread, and the freed pages of rows in them all.
        self._env.setdefault("MALLOC_ARENA_MAX", "1")
        self._other_cleanups: list[tuple[subprocess.Popen[bytes], str]] = []
        self._early: dict[tuple[str, ...], subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        self.folder = Path(tempfile.mkdtemp(prefix="graphferry-"))
        command = [sys.executable, "-IS", cleanup_process.__file__, str(self.folder)]
        self._cleanup = self._start_cleanup(command)
        return self

    def __exit__(self, *_: object) -> None:
        for thread in self.threads:
            thread.join(_SECONDS_FOR_A_THREAD)
        for unused in self._early.values():
            unused.kill()
            unused.communicate()
        for process, failure in self._other_cleanups:
            process.communicate()
            if process.returncode:
                log.warning("%s", failure)
        self._cleanup.communicate()
        shutil.rmtree(self.folder, ignore_errors=True)

    def add_cleanup(self, command: Sequence[str], *, failure: str) -> int:
        """Starts a command that cleans up once its input closes, and returns that descriptor."""
        process = self._start_cleanup(command)
        self._other_cleanups.append((process, failure))
        assert process.stdin
        return process.stdin.fileno()

    def _start_cleanup(self, command: Sequence[str]) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=self._env,
            process_group=0,
        )

    def file_arguments(self, files: Mapping[str, Any]) -> list[str]:
        """Writes each value as JSON, and gives arguments such as `--config PATH`."""
        arguments = []
        for option, content in files.items():
            handle, path = tempfile.mkstemp(".json", f"{option}-", self.folder)
            with os.fdopen(handle, "wb") as file:
                file.write(exact_json.encode(content))
            arguments += [f"--{option}", path]
        return arguments

    def start_early(self, command: tuple[str, ...], own: Collection[str]) -> None:
        """Starts a connector of ours, which loads its code and then waits for `start`."""
        self._early[command] = self._spawn([*command, LATER], subprocess.PIPE, own)

    def start(
        self,
        command: tuple[str, ...],
        arguments: list[str],
        *,
        with_input: bool,
        own: Collection[str],
    ) -> subprocess.Popen[bytes]:
        """Starts a connector. Of the reserved variables, it gets only those in `own`."""
        if child := self._early.pop(command, None):
            assert child.stdin
            with suppress(BrokenPipeError):  # A connector that is gone is reported by its exit.
                os.write(child.stdin.fileno(), f"{json.dumps(arguments)}\n".encode())
            if not with_input:
                child.stdin.close()
        else:
            stdin = subprocess.PIPE if with_input else subprocess.DEVNULL
            child = self._spawn([*command, *arguments], stdin, own)
        # With room for a page of records, the processes need not take turns. Only Linux can.
        with suppress(AttributeError, OSError):
            records = child.stdin if with_input else child.stdout
            assert records
            fcntl.fcntl(records, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        return child

    def _spawn(
        self, command: Sequence[str], stdin: int, own: Collection[str]
    ) -> subprocess.Popen[bytes]:
        try:
            return subprocess.Popen(
                command,
                bufsize=_PIPE_BUFFER_BYTES,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=self._environment(own),
                process_group=self._cleanup.pid,
            )
        except OSError as error:
            raise ConfigError(f"Cannot run {command[0]}: {error.strerror}.") from None

    def _environment(self, own: Collection[str]) -> dict[str, str]:
        # After `--dst.token "$TOKEN"`, only its value shows that the variable is a secret.
        hidden = secrets.hidden()
        private = self.reserved | {n for n, value in self._env.items() if value.strip() in hidden}
        shared = {
            n for n in private if BASIC_VARIABLES.fullmatch(n) or NETWORK_VARIABLES.fullmatch(n)
        }
        withheld = private - shared - set(own)
        return {n: value for n, value in self._env.items() if n not in withheld} | self.variables
