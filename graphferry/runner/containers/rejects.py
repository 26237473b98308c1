"""Brings rejected rows out of our destination's container, whose user cannot write our files."""

import os
import time
from pathlib import Path
from typing import IO

from graph_core import exact_json
from graph_core.errors import GraphferryError
from graphferry.runner.processes.connector import Child
from graphferry.runner.taps import Chunks, Tapped, lines_of

INSIDE = "/graphferry-rejects.jsonl"


class RejectsFile:
    """On this machine, for rows that a destination has rejected elsewhere."""

    def __init__(self, wanted: str | None) -> None:
        default = f"rejects-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.jsonl"
        self.path = Path(wanted or default).absolute()

    def add(self, rows: bytes, *, durably: bool) -> None:
        if not (rows or (durably and self.path.is_file())):
            return
        try:
            flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
            with os.fdopen(os.open(self.path, flags, 0o600), "ab") as file:
                file.write(rows)
                file.flush()
                if durably and self.path.is_file():
                    os.fsync(file.fileno())
        except OSError as error:
            raise GraphferryError(
                f"Cannot save a rejected row to {self.path}: {error.strerror}. Set rejects_file."
            ) from None


class RejectsRelay:
    def __init__(self, private_folder: Path, wanted: str | None) -> None:
        self._file = RejectsFile(wanted)
        self._shared = private_folder / "rejects.jsonl"
        self._shared.touch()
        self._shared.chmod(0o666)  # Its folder keeps other users out.
        self.bind = f"{self._shared}:{INSIDE}:z"

    def around(self, destination: Child) -> Child:
        return Tapped(destination, self._output(destination))

    def _output(self, destination: Child) -> Chunks:
        inside, outside = INSIDE.encode(), exact_json.encode(str(self._file.path))[1:-1]
        with self._shared.open("rb") as shared:
            for line in lines_of(destination):
                # The line may confirm a state that passes over these rows.
                is_log = line.startswith(b'{"type":"LOG"')
                self._file.add(_whole_lines(shared), durably=not is_log)
                yield line.replace(inside, outside) if is_log else line


def _whole_lines(growing: IO[bytes]) -> bytes:
    lines, newline, begun = growing.read().rpartition(b"\n")
    growing.seek(-len(begun), os.SEEK_CUR)
    return lines + newline
