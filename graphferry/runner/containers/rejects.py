"""Brings rejected rows out of our destination's container, whose user cannot write our files."""

import os
from pathlib import Path
from typing import IO

from destination_graph import RejectsFile
from graph_core import exact_json
from graphferry.runner.capture import Chunks, Tapped, lines_of
from graphferry.runner.processes.connector import Child

INSIDE = "/graphferry-rejects.jsonl"


class RejectsRelay:
    """Copies rows from a file that the container can write to the user's own rejects file."""

    def __init__(self, private_folder: Path, wanted: str | None) -> None:
        self._file = RejectsFile(wanted)
        self._shared = private_folder / "rejects.jsonl"
        self._shared.touch()
        self._shared.chmod(0o666)  # Its folder keeps other users out.
        self.bind = f"{self._shared}:{INSIDE}:z"

    def around(self, destination: Child) -> Child:
        """Wraps the destination, so that its rejects are copied as its output is read."""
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
