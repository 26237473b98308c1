import json
import os
import re
import signal
from pathlib import Path
from unittest.mock import ANY

import pytest

from tests.support.gateway import Gateway
from tests.support.graphs import KEY
from tests.support.service import NAME, TOKEN, job, slow_job, until


def waiter(service, number):
    """What the run's process says of itself."""
    until(lambda: (service.get(f"runs/{number}")["log"] or "").endswith("}\n"))
    return json.loads(service.get(f"runs/{number}")["log"].splitlines()[-1])


def statuses(service):
    return [run["status"] for run in reversed(service.get("runs"))]


def test_a_job_runs_and_leaves_its_report(start, start_mail, monkeypatch):
    monkeypatch.setenv("INPUT", "people.csv")
    inbox, service = start_mail("smtp"), start(is_real=True, allowed=["INPUT"])
    run = service.run(job(source={"path": "${INPUT}"}, useremailaddress="ada@example.com"))
    assert run["status"] == "succeeded", run["log"]
    assert run["report"]["migrations"][0]["rows"] == 2
    assert "Done: 2 rows" in run["log"]
    assert "Zoë" in next(Path("out").glob("*.json")).read_text()
    assert [mail["Subject"] for mail in inbox.mails] == ["graphferry people: succeeded"]
    assert service.get("DataPullPipelineStatus", pipelinename=NAME) == {
        "clusterStatus": {"1": "TERMINATED"},
        "jobStatus": {"1": "COMPLETED"},
    }


def test_the_run_itself_holds_a_changed_file_to_the_rules(start, start_mail):
    start_mail("smtp")
    service = start(is_real=True, most_at_once=1)
    service.submit(slow_job("first"))  # It waits until the second's file has changed.
    Path("inner.json").write_text(json.dumps(job()))
    service.submit({"jsoninputfile": {"path": "inner.json"}})
    Path("inner.json").write_text(json.dumps(job(source={"path": "${GRAPHFERRY_SMTP_URL}"})))
    service.call("POST", "TerminateCluster", pipelinename="dev-emr-first-pipeline")
    run = service.ended(2)
    assert run["status"] == "failed"
    assert "${GRAPHFERRY_SMTP_URL}, which the service does not allow" in run["error"]


def test_a_copy_keeps_state_of_its_own_and_is_mailed(start, start_mail, src, dst, monkeypatch):
    monkeypatch.setenv("GRAPH_KEY", KEY)
    src.insert("vcs_User", {"source": "Git", "uid": "ann"})
    inbox, service = start_mail(), start(is_real=True, allowed=["GRAPH_KEY"])
    copy = {"pipelinename": "c", "src": src.address, "dst": dst.address, "incremental": True}
    copy |= {"src_api_key": "${GRAPH_KEY}", "dst_api_key": "${GRAPH_KEY}", "verify": True}
    run = service.run(copy | {"models": [], "useremailaddress": "ada@example.com"}, "copies")
    assert (run["status"], run["report"]["totals"]["written"]) == ("succeeded", 1)
    assert dst.dump() == src.dump()
    (state,) = Path("data/state").iterdir()
    assert "vcs_User" in state.read_text()
    assert "Rows: 1\n  Verification: passed" in inbox.mails[0].text.replace("\r", "")
    assert KEY.encode() not in Path("data/service.db").read_bytes()


def test_a_copy_takes_any_option_and_fills_its_configs_in(start, src, dst, monkeypatch):
    monkeypatch.setenv("GRAPH_KEY", KEY)
    src.insert("vcs_User", {"source": "Git", "uid": "ann"})
    service, key = start(is_real=True, allowed=["GRAPH_KEY"]), {"api_key": "${GRAPH_KEY}"}
    copy = {"pipelinename": "c", "src": src.address, "dst": dst.address, "dry_run": True}
    copy |= {"src_config": key, "dst_config": {"edition_configs": key}, "models": "vcs_User,"}
    run = service.run(copy, "copies")
    assert (run["status"], run["report"]["plan"]["insert"]) == ("succeeded", 1), run["log"]
    assert dst.dump() != src.dump()
    assert KEY.encode() not in Path("data/service.db").read_bytes()


def test_a_copy_takes_its_headers_from_variables_only(start, stack, src, dst, monkeypatch):
    src.insert("vcs_User", {"source": "Git", "uid": "ann"})
    gate = Gateway(stack, dst.address)
    monkeypatch.setenv("GRAPH_KEY", KEY)
    monkeypatch.setenv("GATE", gate.token)
    service = start(is_real=True, allowed=["GRAPH_KEY", "GATE"])
    copy = {"pipelinename": "c", "src": src.address, "dst": gate.address}
    copy |= {"src_api_key": "${GRAPH_KEY}", "dst_api_key": "${GRAPH_KEY}"}
    as_text = {"headers": json.dumps({"X-Gate": gate.token, "X-Other": "${GATE}"})}
    for plain in gate.config, {"edition_configs": gate.config}, as_text:
        refusal = service.submit(copy | {"dst_config": plain}, "copies", expect=400)
        assert "in plain text" in str(refusal)
    config = gate.config | {"headers": {"X-Gate": "Pass ${GATE}", "X-Hasura-Role": "reader"}}
    assert service.run(copy | {"dst_config": config}, "copies")["status"] == "succeeded"
    assert dst.dump() == src.dump()
    stored = (path.read_bytes() for path in Path("data").rglob("*") if path.is_file())
    assert gate.token.encode() not in b"".join(stored)


def test_a_run_gets_only_the_environment_that_it_needs(start, monkeypatch):
    names = {"MINE", "OTHER", "VAULT_TOKEN", "FAROS_API_KEY", "SRC_API_KEY"}
    for name in names:
        monkeypatch.setenv(name, f"of {name}")
    monkeypatch.setenv("GRAPHFERRY_SERVICE_TOKEN", TOKEN)
    service = start(allowed=["MINE"], engine="spark", master="sc://127.0.0.1:1/;token=t")
    service.submit(job())
    copy = {"pipelinename": "c", "src": "a.db", "dst": "b.db", "src_api_key": "${MINE}"}
    service.submit(copy | {"origin": "--containers", "models": "a,b", "max_delete": 0}, "copies")
    migration, copy = waiter(service, 1), waiter(service, 2)
    assert names & migration["env"].keys() == {"MINE", "VAULT_TOKEN"}
    assert (migration["call"][0], migration["call"][1]["engine"]) == ("migrate", "spark")
    assert migration["env"]["SPARK_REMOTE"].endswith("token=t")
    assert names & copy["env"].keys() == {"MINE"}
    assert "SPARK_REMOTE" not in copy["env"]
    options = {"models": ["a,b"], "origin": "--containers", "max_delete": 0, "report": ANY}
    addresses = {"src": "a.db", "dst": "b.db", "src_api_key": "of MINE"}
    assert copy["call"] == ["copy", addresses | options]
    assert not re.search("of MINE|token=t", str(migration["started_with"] + copy["started_with"]))
    assert TOKEN not in f"{migration} {copy}"


def test_runs_take_turns_and_none_overlaps_itself(start):
    service = start(most_at_once=1)
    for name in "abc":
        service.submit(job(name))
    waiter(service, 1)
    for name in "ab":
        assert "has not ended" in service.submit(job(name), expect=409)["message"]
    service.call("POST", "TerminateCluster", pipelinename="dev-emr-b-pipeline")
    assert statuses(service) == ["running", "interrupted", "waiting"]
    Path("go").touch()
    assert len(service.ended(3)["log"]) == 64 << 10
    assert statuses(service) == ["succeeded", "interrupted", "succeeded"]
    assert service.get("runs/2")["started_at"] is None


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_terminate_asks_and_then_kills(start, ending):
    if ending == signal.SIGKILL:
        Path("stubborn").touch()
    service = start(grace_seconds=0.2 if ending == signal.SIGKILL else 60)
    waiter(service, service.submit(job())["run"])
    assert service.call("POST", "TerminateCluster", pipelinename=NAME)["run"] == 1
    run = service.ended(1)
    assert (run["status"], run["exit_code"]) == ("interrupted", -ending)
    assert "not running" in service.call("POST", "TerminateCluster", pipelinename=NAME)["message"]


def test_the_service_mails_for_a_run_that_was_killed(start, start_mail):
    inbox, service = start_mail(), start()
    service.submit(job(failureemailaddress="ops@example.com"))
    os.kill(waiter(service, 1)["pid"], signal.SIGKILL)
    assert service.ended(1)["status"] == "failed"
    assert "killed by signal 9" in inbox.mails[0].text


def test_a_stop_ends_the_runs_and_the_history_says_so(start):
    service = start(most_at_once=1)
    service.submit(job("a"))
    service.submit(job("b"))
    pid = waiter(service, 1)["pid"]
    service.stop()
    assert not Path(f"/proc/{pid}").exists()
    service = start()
    assert statuses(service) == ["interrupted"] * 2
    assert all("service stopped" in run["error"] for run in service.get("runs"))
