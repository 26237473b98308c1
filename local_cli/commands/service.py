"""`graphferry service`, which runs copies and migrations on a schedule, behind a REST API."""

import ctypes
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from graphferry import service
from local_cli import terminal

_LOOPBACK = ("127.0.0.1", "::1", "localhost")


@click.command("service", context_settings={"show_default": True})
@click.option(
    "--data",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default="graphferry-service",
    help="The folder for schedules, history and the state of copies.",
)
@click.option("--host", default=_LOOPBACK[0], help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8080, help="0 takes a free one.")
@click.option(
    "--allow-variable",
    "allowed",
    metavar="NAME",
    multiple=True,
    help="Let jobs use this environment variable. Repeat it for more.",
)
@click.option(
    "--max-runs", "most_at_once", type=click.IntRange(1), default=2, help="The most runs at once."
)
@click.option(
    "--engine",
    type=click.Choice(["local", "spark", "emr"]),
    default="local",
    help="Where migration jobs run.",
)
@click.option("--master", metavar="URL", help="For --engine spark. By default, SPARK_REMOTE.")
@terminal.debug_option
def command(host: str, port: int, debug: bool, **settings: Any) -> None:
    """Take migration jobs and graph copies over HTTP, and run them now or on a schedule.

    Requests need the token in GRAPHFERRY_SERVICE_TOKEN. Prints the service's address. A run that
    fails is posted to the URL in GRAPHFERRY_FAILURE_WEBHOOK, if that is set.
    """
    with terminal.guarded(debug=debug) as outcome:
        settings["folder"] = settings["folder"].expanduser().resolve()
        token = os.environ.pop(service.TOKEN_VARIABLE, "").strip()
        settings["failure_webhook"] = os.environ.pop(service.WEBHOOK_VARIABLE, "").strip()
        _blank_environment_in_proc()
        serving = service.serving(service.Settings(**settings), token, host, port)
        with serving as url, suppress(KeyboardInterrupt):
            if host not in _LOOPBACK:
                terminal.say("The token travels in the clear. Put a TLS proxy in front.", "yellow")
            print(url, flush=True)
            while True:  # A signal may go to another thread, which would not end signal.pause().
                time.sleep(0.5)
    terminal.finish(outcome)


def _blank_environment_in_proc() -> None:
    """Linux shows the environment that a process started with as a file, which a job could read."""
    with suppress(OSError):
        fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
        start, end = map(int, fields[47:49])  # env_start and env_end, in proc_pid_stat(5).
        os.environ.update(os.environ.copy())  # The C library then has copies, elsewhere.
        ctypes.memset(start, 0, end - start)
