"""The private files and the child processes of one run. Neither outlives it."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from graph_copy import janitor
from graph_core import exact_json
from graph_core.errors import ConfigError

KEY_VARIABLES = (
    "SRC_API_KEY",
    "DST_API_KEY",
    "FAROS_API_KEY",
    "HASURA_ADMIN_SECRET",
    "GRAPHFERRY_SERVE_KEY",
)
_PIPE_BUFFER_BYTES = 1 << 16


class Workspace:
    def __init__(self, *, debug: bool = False) -> None:
        # A connector gets its own key in its config, and has no business with the other's.
        self._env = {name: value for name, value in os.environ.items() if name not in KEY_VARIABLES}
        self._env |= {"LOG_LEVEL": "debug" if debug else "info", "GRAPHFERRY_RUNNER": "1"}

    def __enter__(self) -> Self:
        self.folder = Path(tempfile.mkdtemp(prefix="graphferry-"))
        self._janitor = subprocess.Popen(
            [sys.executable, "-IS", janitor.__file__, self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=self._env,
            process_group=0,
        )
        return self

    def __exit__(self, *_: object) -> None:
        self._janitor.communicate()
        shutil.rmtree(self.folder, ignore_errors=True)

    def file_arguments(self, files: Mapping[str, Any]) -> list[str]:
        """Writes each value as JSON, and gives arguments such as `--config PATH`."""
        arguments = []
        for option, content in files.items():
            handle, path = tempfile.mkstemp(".json", f"{option}-", self.folder)
            with os.fdopen(handle, "wb") as file:
                file.write(exact_json.encode(content))
            arguments += [f"--{option}", path]
        return arguments

    def start(self, command: Sequence[str], *, with_input: bool) -> subprocess.Popen[bytes]:
        try:
            return subprocess.Popen(
                command,
                bufsize=_PIPE_BUFFER_BYTES,
                stdin=subprocess.PIPE if with_input else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=self._env,
                process_group=self._janitor.pid,
            )
        except OSError as error:
            raise ConfigError(f"Cannot run {command[0]}: {error.strerror}.") from None
