import json
import math
import os
import signal
import time
from pathlib import Path
from threading import Event

import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families

from graphferry import ConfigError
from graphferry.service import monitoring
from tests.support.graphs import KEY
from tests.support.relay import relay  # noqa: F401
from tests.support.service import TOKEN, until

HOOK_PATH = "/hooks/a-secret-path"
COPY = {"pipelinename": "Zoë 1", "src": "a.db", "dst": "b.db"}


def scrape(service):
    reply = requests.get(f"{service.url}/metrics", headers={"authorization": f"Bearer {TOKEN}"})
    assert reply.headers["content-type"].startswith("text/plain; version=0.0.4")
    return parsed(reply.text)


def parsed(text):
    return {
        (sample.name.removeprefix("graphferry_"), *sorted(sample.labels.values())): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def test_metrics_need_the_token_and_a_pipeline_that_never_succeeded_is_infinitely_late(start):
    service, name = start(), COPY["pipelinename"]
    assert requests.get(f"{service.url}/metrics").status_code == 401
    number = service.submit(COPY, "copies")["run"]
    until(lambda: scrape(service)["running", name])
    assert scrape(service)["lag_seconds", name] == math.inf
    assert scrape(service)["last_success_timestamp_seconds", name] == 0

    Path("go").touch()
    service.ended(number)
    found = scrape(service)
    assert 0 <= found["lag_seconds", name] < 60
    assert abs(time.time() - found["last_success_timestamp_seconds", name]) < 60
    assert (found["running", name], found["last_run_failed", name]) == (0, 0)


def test_a_label_stays_text():
    class Store:
        names = lambda _: {name}  # noqa: E731
        real_runs = lambda *_: []  # noqa: E731

    name = 'a\\"} 1\ngraphferry_running{pipeline="b'
    assert {key[1] for key in parsed(monitoring.metrics(Store()))} == {name}


@pytest.mark.slow
def test_each_models_lag_comes_from_the_state_and_outlasts_failures(start, src, monkeypatch):
    monkeypatch.setenv("SRC_API_KEY", KEY)
    src.insert("vcs_User", {"source": "Git", "uid": "ann"})
    service = start(is_real=True, allowed=["SRC_API_KEY"])
    copy = {"pipelinename": "p", "src": src.address, "dst": "b.db", "incremental": True}
    assert service.run(copy | {"dry_run": True}, "copies")["status"] == "succeeded"
    assert scrape(service)["lag_seconds", "p"] == math.inf
    assert service.run(copy, "copies")["status"] == "succeeded"
    first = scrape(service)
    assert {key[2] for key in first if key[0] == "model_lag_seconds" and key[1] == "p"} >= {
        "vcs_User",
        "vcs_Organization",
    }

    assert service.run(copy | {"models": ["vcs_Nothing"]}, "copies")["status"] == "failed"
    then = scrape(service)
    assert first["lag_seconds", "p"] < then["lag_seconds", "p"] < 200
    assert then["last_run_failed", "p"] == 1


def test_only_a_failure_is_posted_and_a_webhook_that_hangs_or_fails_holds_nothing_up(
    start,
    relay,  # noqa: F811
    monkeypatch,
    caplog,
):
    monkeypatch.setattr(monitoring, "_WAITS", (0, 0))
    answers = Event()
    hook = relay(lambda call: answers.wait(60) and (500, {"error": call.path}))
    service = start(failure_webhook=f"http://127.0.0.1:{hook.port}{HOOK_PATH}")

    def begin():
        number = service.submit(COPY, "copies")["run"]
        log = until(
            lambda: '"pid"' in (said := service.get(f"runs/{number}")["log"] or "") and said
        )
        assert HOOK_PATH not in log
        return number, json.loads(log.splitlines()[-1])["pid"]

    number, _ = begin()
    service.call("POST", "TerminateCluster", pipelinename=COPY["pipelinename"])
    service.ended(number)
    failed, pid = begin()
    os.kill(pid, signal.SIGKILL)
    assert service.ended(failed)["status"] == "failed"
    Path("go").touch()
    assert service.run(COPY, "copies")["status"] == "succeeded"
    answers.set()

    until(lambda: caplog.text.count("it answered 500") == 2)
    assert HOOK_PATH not in caplog.text
    assert [call.path for call in hook.calls] == [HOOK_PATH] * 2
    body = json.loads(hook.calls[0].body)
    assert (body["run"], body["status"], "error" in body) == (failed, "failed", False)


def test_the_webhook_is_checked_without_being_shown_and_is_not_for_jobs(settings):
    with pytest.raises(ConfigError, match="takes a URL") as caught:
        settings(failure_webhook="hooks.example/secret")
    assert "secret" not in str(caught.value)
    with pytest.raises(ConfigError, match="own credential"):
        settings(allowed=["GRAPHFERRY_FAILURE_WEBHOOK"])


def test_a_copy_cannot_watch(start):
    said = start().submit(COPY | {"watch": "30s", "incremental": True}, "copies", expect=400)
    assert "cronexpression" in said["message"]
