"""Tells the operator how pipelines are doing: metrics for Prometheus, and a webhook on failure."""

import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from threading import Thread

import msgspec
import requests

from graph_core.errors import GraphferryError
from graphferry.migrations.reports.model import now
from graphferry.runner.state.status import status_of
from graphferry.service.store import Run, Store

log = logging.getLogger(__name__)

METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_GAUGES = {
    "last_success_timestamp_seconds": "When the last successful run ended. 0 if none has.",
    "lag_seconds": "Since the source was last known to be wholly in the destination.",
    "model_lag_seconds": "The same for each model of a copy that keeps state.",
    "last_run_failed": "1 if the last run that ended did not succeed.",
    "running": "1 while a run is under way.",
}
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})
_WAITS, _TIMEOUT_SECONDS = (0, 5, 30), 10
_Sample = tuple[str, dict[str, str], float | None]


def metrics(store: Store) -> str:
    """Gives Prometheus's text format. An unknown lag is infinite, so that any alert on it fires."""
    lines = {
        gauge: [f"# HELP graphferry_{gauge} {text}\n# TYPE graphferry_{gauge} gauge\n"]
        for gauge, text in _GAUGES.items()
    }
    for name in sorted(store.names()):
        for gauge, more, value in _samples(store, name):
            labels = {"pipeline": name} | more
            listed = ",".join(f'{key}="{text.translate(_ESCAPES)}"' for key, text in labels.items())
            lines[gauge].append(
                f"graphferry_{gauge}{{{listed}}} {'+Inf' if value is None else value}\n"
            )
    return "".join(line for group in lines.values() for line in group)


def _samples(store: Store, name: str) -> Iterator[_Sample]:
    history = store.real_runs(name)
    runs = [run for run, _ in history]
    success = next((run for run in runs if run.status == "succeeded"), None)
    ended, began = (success.ended_at, success.started_at) if success else (None, None)
    lag = (now() - began).total_seconds() if began else None
    if state := next((state for _, state in history if state), None):
        lag = None
        with suppress(GraphferryError):  # The next run will say what is wrong with the file.
            status = status_of(Path(state))
            lag, last = status.lag_seconds, status.last_success
            ended = ended or (datetime.fromisoformat(last) if last else None)
            for model, own in status.models.items():
                yield "model_lag_seconds", {"model": model}, own.lag_seconds
    yield "last_success_timestamp_seconds", {}, ended.timestamp() if ended else 0
    yield "lag_seconds", {}, lag
    yield "last_run_failed", {}, next((int(r.status != "succeeded") for r in runs if r.ended_at), 0)
    yield "running", {}, sum(run.status == "running" for run in runs)


def tell_of_failure(url: str, run: Run) -> None:
    """Posts from a thread. The run's error stays out, since it may quote a row's key."""
    shown = ("pipelinename", "kind", "status", "exit_code", "started_at", "ended_at")
    text = f"graphferry: run {run.id} of {run.pipelinename} failed. See /api/v1/runs/{run.id}."
    body = {"version": 1, "text": text, "run": run.id} | {n: getattr(run, n) for n in shown}
    Thread(target=_post, args=(url, msgspec.json.encode(body), run.id), daemon=True).start()


def _post(url: str, body: bytes, number: int) -> None:
    headers = {"content-type": "application/json"}
    for wait in _WAITS:
        time.sleep(wait)
        # Neither the error nor the reply is logged: both may quote a part of the URL.
        try:
            with requests.post(
                url,
                body,
                headers=headers,
                timeout=_TIMEOUT_SECONDS,
                allow_redirects=False,
                stream=True,
            ) as reply:
                if reply.status_code < 300:
                    return
                reason = f"it answered {reply.status_code}"
        except (OSError, ValueError) as error:
            reason = type(error).__name__
        log.warning("The webhook was not told that run %s failed: %s.", number, reason)
