"""Supervises one run's process, so that even `kill -9` of the service ends the run.

Its arguments are the run's folder, the seconds of grace and the command. The command gets the first
line of its input, and the end of that input means stop. It leads a process group, and leaves `log`
and `end` in the folder.
"""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from threading import Event, Thread

LOG_BYTES = 64 << 10


def supervise(folder: Path, grace: float, command: list[str]) -> None:
    is_stopped = Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    first_line = sys.stdin.buffer.readline()
    run = subprocess.Popen(
        command,
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        close_fds=False,  # It holds the service's lock on the runs as well.
    )

    def stop_when_told() -> None:
        os.read(0, 1)
        is_stopped.set()
        run.terminate()
        time.sleep(grace)
        run.kill()

    def keep_log() -> None:
        assert run.stdout
        tail = b""
        with (folder / "log").open("wb", buffering=0) as log:
            while more := run.stdout.read(LOG_BYTES):
                tail = (tail + more)[-LOG_BYTES:]
                with suppress(OSError):  # A full disk must not stall the run.
                    os.pwrite(log.fileno(), tail, 0)

    Thread(target=stop_when_told, daemon=True).start()
    (logger := Thread(target=keep_log, daemon=True)).start()
    assert run.stdin
    with suppress(OSError), run.stdin:  # It may have been stopped already.
        run.stdin.write(first_line)
    code = run.wait()
    end = json.dumps([code, is_stopped.is_set()])
    logger.join(1)
    (folder / "end").write_text(end)


if __name__ == "__main__":
    try:
        supervise(Path(sys.argv[1]), float(sys.argv[2]), sys.argv[3:])
    finally:
        os.killpg(os.getpid(), signal.SIGKILL)  # Whatever the run left behind, and this process.
