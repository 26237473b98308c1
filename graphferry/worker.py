"""A process that makes one call of the library. The service and EMR's step each start it.

The call and its environment variables come on standard input, since /proc shows the arguments and
the starting environment of a process, and a job can read files. The log goes to standard error.
"""

import gc
import json
import logging
import os
import signal
import sys
import time
import warnings
from collections.abc import Mapping
from typing import Any, Literal

import graphferry
from graph_core import exact_json
from graphferry import calls

COMMAND = (sys.executable, "-Pm", "graphferry.worker")
VARIABLES = {"MALLOC_ARENA_MAX": "1"}
"""To start it with. Otherwise glibc keeps a heap for each thread."""
SECONDS_BETWEEN_LINES = 5

log = logging.getLogger("graphferry.worker")


def request(
    function: Literal["copy", "run", "migrate"],
    arguments: Mapping[str, Any],
    variables: Mapping[str, str],
) -> bytes:
    """Gives the line that the process reads. The arguments are nested, to keep every digit."""
    exact = exact_json.encode(arguments).decode()
    return f"{json.dumps([function, exact, variables])}\n".encode()


def main() -> int:
    function, arguments, variables = json.load(sys.stdin)
    os.environ.update(variables)
    _set_up_process()
    last_said = time.monotonic()

    def log_progress(report: Any) -> None:
        nonlocal last_said
        if time.monotonic() - last_said > SECONDS_BETWEEN_LINES:
            last_said = time.monotonic()
            log.info("So far: %s.", _summary(report))

    try:
        call = getattr(graphferry, function)
        report = call(**exact_json.decode(arguments), progress=log_progress)
    except KeyboardInterrupt:
        log.warning("Interrupted.")
        return 130
    except graphferry.GraphferryError as error:
        log.error("Error: %s", error)
        return 2 if isinstance(error, graphferry.OptionError) else 1
    log.info("Done: %s.", _summary(report))
    return int(report.exit_code)


def _set_up_process() -> None:
    """Does what the `graphferry` command does for itself, and the library leaves to its host."""
    # Not the root logger: the log is stored, and nothing hides secrets in what drivers log.
    for logger in map(logging.getLogger, calls.LOGGERS):
        logger.addHandler(logging.StreamHandler())
        logger.setLevel(logging.INFO)
        logger.propagate = False
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    warnings.filterwarnings("ignore", module="pyspark")
    gc.set_threshold(200_000)  # Rows are many objects with no cycles.


def _summary(report: Any) -> str:
    is_job = hasattr(report, "migrations")
    rows = sum(result.rows for result in report.migrations) if is_job else report.totals.written
    return f"{rows:,} row{'s' * (rows != 1)} in {report.seconds:.1f} s"


if __name__ == "__main__":
    sys.exit(main())
