"""What a command costs, with all the processes that it starts. Needs Linux."""

import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path


def measure(command: Sequence[str], env: Mapping[str, str], folder: Path) -> dict[str, float]:
    peaks: dict[int, int] = {}
    over = threading.Event()
    with tempfile.TemporaryFile() as said:
        started = time.perf_counter()
        process = subprocess.Popen(command, env=env, cwd=folder, stdout=said, stderr=said)
        watcher = threading.Thread(target=_watch, args=(process.pid, peaks, over))
        watcher.start()
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        over.set()
        watcher.join()
        if process.returncode:
            said.seek(0)
            raise SystemExit(
                f"{command[0]} failed:\n{said.read()[-2000:].decode(errors='replace')}"
            )
    cpu = usage.ru_utime + usage.ru_stime
    return {"wall s": wall, "CPU s": cpu, "memory MB": sum(peaks.values()) * 1024 / 1e6}


def _watch(root: int, peaks: dict[int, int], over: threading.Event) -> None:
    """Notes each process's own peak in KiB. Their sum is no less than the peak of them all."""
    while not over.wait(0.1):
        for pid in _family(root):
            with suppress(OSError, IndexError):
                peaks[pid] = int(
                    Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]
                )


def _family(pid: int) -> Iterator[int]:
    yield pid
    with suppress(OSError):
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in listing.read_text().split():
                yield from _family(int(child))
