import json
import re
from pathlib import Path

import pytest
import requests

from graph_core.errors import ConfigError
from graphferry.runner.copy_options import CopyOptions
from graphferry.service import serving
from tests.support.service import NAME, TOKEN, job

NEVER = "0 0 29 2 *"
COPY = {"pipelinename": "staging", "src": "a.db", "dst": "b.db"}
LITERAL_SECRETS = [
    {"mask_key": "hunter22"},
    {"src_config": {"api_key": "hunter22"}},
    {"src_config": {"proxy_url": "http://a:hunter22@127.0.0.1:1"}},
    {"src_config": {"api_key": {"value": "hunter22"}}},
    {"src_config": {"api_key": "inlinesecret{{hunter22}}"}},
    {"src_config": {"hasura_admin_secert": "hunter22"}},
    {"dst_config": {"edition_configs": {"key": "hunter22"}}},
    {"dst_config": {"mask_key": "hunter22"}},
    {"dst_config": {"edition_configs": {"hasura_admin_secret": "hunter22"}}},
    {"engine": "spark", "buckets": 1, "master": "sc://127.0.0.1:1/;token=hunter22"},
]


def test_a_copy_has_every_option_but_those_that_the_service_owns(start):
    paths = requests.get(f"{start().url}/openapi.json", timeout=60).json()["paths"]
    schema = paths["/api/v1/copies"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    assert CopyOptions.model_fields.keys() - schema["properties"].keys() == {
        "report",
        "state",
        "watch",
    }


def test_every_endpoint_but_health_needs_the_token(start):
    service = start()
    paths = requests.get(f"{service.url}/openapi.json", timeout=60).json()["paths"]
    assert service.get("healthCheck", token=None)["statusCode"] == 200
    del paths["/api/v1/healthCheck"]
    service.submit(job(cron=NEVER))
    for token in (None, "wrong", TOKEN[:-1], TOKEN + "x", "é"):
        for path, methods in paths.items():
            for method in methods:
                where = path.removeprefix("/api/v1/")
                service.call(method, where, job(), token=token, expect=401, pipelinename=NAME)
    assert service.get("runs") == []
    assert len(service.get("schedules")) == 1


def test_there_is_no_service_without_a_token(settings):
    with pytest.raises(ConfigError, match="TOKEN"), serving(settings(), "short", "127.0.0.1", 0):
        pass


def test_the_api_page_has_its_assets_here(start):
    url = start().url
    assets = re.findall(r'(?:src|href)="([^"]+)"', requests.get(url, timeout=60).text)
    assert len(assets) == 3
    assert all(asset.startswith(url) for asset in assets)
    assert [requests.get(asset, timeout=60).status_code for asset in assets] == [200] * 3


def test_a_secret_is_neither_echoed_nor_stored(start, caplog):
    service = start()
    leaky = job(cron=NEVER, source={"password": "hunter22"})
    Path("inner.json").write_text(json.dumps(leaky))
    for body in (leaky, {"jsoninputfile": {"path": "inner.json"}}):
        message = service.submit(body, expect=400)["message"]
        assert re.search(r"migrations\.0\.source\.password.*\$\{NAME\}.*inlinesecret", message)
    replies = [
        service.submit(json.dumps(leaky)[:-1], expect=400),
        service.submit(json.dumps([leaky]), expect=400),
        service.submit(COPY | {"src_api_key": "hunter22"}, "copies", 400),
        service.submit(COPY | {"src": "https://a:hunter22@127.0.0.1/graphs/a"}, "copies", 400),
        service.submit(COPY | {"dst": "https://127.0.0.1/graphs/a?k=hunter22"}, "copies", 400),
        *(service.submit(COPY | keys, "copies", 400) for keys in LITERAL_SECRETS),
        service.get("runs", limit="hunter22", expect=400),
    ]
    assert "hunter22" not in f"{message} {replies} {caplog.text}"
    assert b"hunter22" not in Path("data/service.db").read_bytes()


def test_only_allowed_variables_can_be_named(start, monkeypatch):
    monkeypatch.setenv("OTHER", "hunter22")
    service = start(allowed=["UNSET_ONE"])
    for body, path in (
        (job(source={"fileformat": "${OTHER}"}), "DataPullPipeline"),
        ({"jsoninputfile": {"path": "${OTHER}"}}, "DataPullPipeline"),
        (COPY | {"src_api_key": "${OTHER}"}, "copies"),
        (COPY | {"src_config": {"api_key": "${OTHER}"}}, "copies"),
    ):
        assert service.submit(body, path, 400)["message"].endswith("--allow-variable OTHER.")
    assert "not set" in service.submit(job(source={"path": "${UNSET_ONE}"}), expect=400)["message"]


@pytest.mark.parametrize("name", ["GRAPHFERRY_SERVICE_TOKEN", "VAULT_TOKEN", "A=hunter22"])
def test_the_services_own_credentials_cannot_be_allowed(settings, name):
    with pytest.raises(ConfigError) as error:
        settings(allowed=[name])
    assert "hunter22" not in str(error.value)


def test_bad_submissions_are_explained(start):
    service = start()
    for body, reason in (
        (job(source={"delimeter": ";"}), "Did you mean delimiter?"),
        (job(cron="61 * * * *"), "bad minute"),
        (job(cron="0 inlineexpr{{select 5}} * * *"), "takes no inlineexpr"),
        (job(name=""), "needs cluster.pipelinename"),
        (job(name="../x"), "needs cluster.pipelinename"),
        (job(comment="\ud800"), "half of a character"),
        (b"", "not a migration job"),
        (b"\xff\x80\x80", "not Unicode"),
        (b"[" * 100_000, "not valid JSON"),
    ):
        assert reason in service.submit(body, expect=400)["message"]
    for keys, reason in (
        ({"contianers": True}, "Did you mean containers?"),
        ({"report": "r.json"}, "report is not supported"),
        ({"state": "s.json"}, "set incremental"),
        ({"src_config": {"pagesize": 5}}, "no key pagesize. Did you mean page_size?"),
        ({"src_config": {"graph": "other"}}, "address already gives its graph"),
        ({"src_config": {"edition": "community"}}, "does not start with hasura+"),
        ({"buckets": 2}, "needs --engine spark"),
        ({"src": "--src.x=1.db"}, "cannot start with -"),
        ({"dst": "exec:true"}, "not the address of a graph"),
        ({"origin": "a\0"}, "NUL"),
    ):
        assert reason in service.submit(COPY | keys, "copies", 400)["message"]
    service.submit((b" " * 1024 for _ in range(1025)), expect=413)
    service.get("DataPullPipelineStatus", pipelinename="people", expect=404)
    service.get("runs/1", expect=404)
    assert service.get("runs") == service.get("schedules") == []


def test_a_name_has_one_schedule(start):
    service = start()
    service.submit(job(cron="0 0 1 1 *"))
    service.submit(json.dumps(job(cron=NEVER)).encode("utf-8-sig"))
    (schedule,) = service.get("schedules")
    assert (schedule["pipelinename"], schedule["cronexpression"]) == (NAME, NEVER)
    assert schedule["next_at"].endswith("-02-29T00:00:00Z")
    assert schedule["job"]["migrations"][0]["source"]["path"] == "people.csv"
    service.call("DELETE", "schedules", pipelinename=NAME)
    service.call("DELETE", "schedules", pipelinename=NAME, expect=404)
    service.submit(job(cron=NEVER))
    service.submit(job())
    assert service.get("schedules") == []
