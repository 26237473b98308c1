"""A process that removes a run's folder and connectors when the runner ends, even by `kill -9`."""

import os
import shutil
import signal
import sys


def wait_for_runner() -> bytes:
    """Returns what the runner has written, once its end of the pipe closes."""
    for ignored in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ignored, signal.SIG_IGN)
    return sys.stdin.buffer.read()


if __name__ == "__main__":
    wait_for_runner()
    shutil.rmtree(sys.argv[1], ignore_errors=True)
    os.killpg(0, signal.SIGKILL)  # The connectors, whatever they started, and this process.
