"""Runs a connector as a program: sends its logs and errors as messages, and sets its exit code."""

import gc
import json
import logging
import os
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from graph_core.airbyte import messages
from graph_core.errors import ConfigError, explain

LATER = "--arguments-on-stdin"
"""Lets the runner start a connector early. The first line of its input then has its arguments."""
_INPUT_BUFFER_BYTES = 1 << 18
_LEVELS = {"WARNING": "WARN", "CRITICAL": "FATAL"}
_PACKAGES = ("graph_core", "source_graphql", "destination_graph")


class _AirbyteHandler(logging.Handler):
    def __init__(self, output: messages.Output) -> None:
        super().__init__()
        self._output = output

    def emit(self, record: logging.LogRecord) -> None:
        level = _LEVELS.get(record.levelname, record.levelname)
        # Our runner shows why a connector sleeps, and for how long.
        pause = {"pause": told} if (told := getattr(record, "pause", None)) else {}
        self._output.send(messages.log(level, record.getMessage()) | pause)


def show_debug_logs() -> None:
    for package in _PACKAGES:
        logging.getLogger(package).setLevel(logging.DEBUG)


def collect_garbage_seldom() -> None:
    """Makes garbage collection rare. Call it only in a process of our own.

    Rows are many small objects with no cycles, which Python would search again and again.
    """
    gc.freeze()
    gc.set_threshold(400_000)  # More than the batches that are being written hold.


def run(work: Callable[[messages.Output], int]) -> NoReturn:
    """Runs `work` with standard output as its `Output`, and ends the process."""
    collect_garbage_seldom()
    output = messages.Output(sys.stdout.buffer)
    for package in _PACKAGES:
        logger = logging.getLogger(package)
        logger.addHandler(_AirbyteHandler(output))
        logger.setLevel(logging.INFO)
        logger.propagate = False
    if os.environ.get("LOG_LEVEL", "").lower() == "debug":
        show_debug_logs()
    try:
        if sys.stdin:
            sys.stdin = open(0, buffering=_INPUT_BUFFER_BYTES, closefd=False)  # noqa: SIM115
        if sys.argv[2:] == [LATER]:
            import graph_core.http.graphql_client  # noqa: F401 (slow, and there is time for it now)

            sys.argv[2:] = json.loads(sys.stdin.buffer.readline())
        _refuse_repeats(sys.argv[1:])
        code = work(output)
    except BrokenPipeError:
        code = 1
    except KeyboardInterrupt:
        code = 130
    except Exception as error:  # noqa: BLE001
        code = 1
        _report(output, error)
    with suppress(OSError):
        sys.stdout.flush()
    # A thread may still be waiting for a server, and nothing that it could do matters now.
    os._exit(code)


def _refuse_repeats(words: list[str]) -> None:
    """Refuses an option that is given twice, of which argparse would keep only the last."""
    flags = [word.partition("=")[0] for word in words]
    for flag in ("--config", "--catalog", "--state"):
        if flags.count(flag) > 1:
            raise ConfigError(f"{flag} is given {flags.count(flag)} times. Give it once.")


def _report(output: messages.Output, error: Exception) -> None:
    is_debug = logging.getLogger("graph_core").isEnabledFor(logging.DEBUG)
    stack_trace = traceback.format_exc() if is_debug else None
    error = explain(error)
    with suppress(OSError):
        output.send(messages.error_trace(error, stack_trace))
    # In a shell pipe, nobody reads standard output. The runner does, and would show both.
    if not os.environ.get("GRAPHFERRY_RUNNER"):
        print(f"Error: {error}", file=sys.stderr, flush=True)
    # Our images set this. Podman may drop the last output of one that exits with input unread.
    if os.environ.get("AIRBYTE_ENTRYPOINT"):
        time.sleep(0.5)
