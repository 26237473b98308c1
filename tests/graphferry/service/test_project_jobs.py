from pathlib import Path

import pytest

from tests.support.graphs import KEY

PROJECT = """\
graphs:
  prod: {url: "SRC", key: "${PROD_KEY}", protected: true}
  staging: {url: "DST"}
  other: {url: "SRC", key: "${OTHER_KEY}"}
jobs:
  nightly: {from: prod, to: staging, models: vcs_User, verify: true}
  masked: {from: prod, to: staging, mask_key: "${OTHER_KEY}"}
"""


@pytest.fixture(autouse=True)
def project(src, dst, monkeypatch):
    Path("ops.yaml").write_text(PROJECT.replace("SRC", src.address).replace("DST", str(dst.path)))
    monkeypatch.setenv("GRAPHFERRY_PROJECT", "ops.yaml")
    monkeypatch.setenv("PROD_KEY", KEY)
    monkeypatch.setenv("OTHER_KEY", KEY)


@pytest.mark.slow
def test_a_job_is_scheduled_by_its_name_and_each_run_reads_the_file(start, src, dst):
    src.insert("vcs_User", {"source": "Git", "uid": "ann"})
    service = start(is_real=True, allowed=["PROD_KEY"])
    service.submit({"job": "nightly", "cronexpression": "0 3 1 1 *", "verify": False}, "copies")

    def run():
        started = service.call("POST", "schedules/run", pipelinename="nightly", expect=202)
        return service.ended(started["run"])

    done = run()
    assert (done["status"], done["report"]["verify"]) == ("succeeded", None), done["log"]
    assert dst.dump() == src.dump()
    assert KEY.encode() not in Path("data/service.db").read_bytes()
    text = Path("ops.yaml").read_text()
    Path("ops.yaml").write_text(text.replace("staging: {url", "staging: {protected: true, url"))
    assert "The graph staging is protected" in run()["error"]
    Path("ops.yaml").write_text(text.replace("models:", "model:"))
    assert "line 6: there is no key model" in run()["error"]


def test_what_could_not_run_is_refused_when_it_is_submitted(start, src):
    service = start(allowed=["PROD_KEY"])
    for body, fault in (
        ({"job": "nigthly"}, "Did you mean nightly?"),
        ({"job": "masked"}, "--allow-variable OTHER_KEY"),
        ({"job": "nightly", "src": "other"}, "--allow-variable OTHER_KEY"),
        ({"job": "nightly", "dst": "prod"}, "prod is protected"),
        ({"pipelinename": "c", "src": "a.db", "dst": f"{src.address}/"}, "prod is protected"),
        ({"pipelinename": "c", "src": "a.db"}, "dst is required"),
    ):
        assert fault in service.submit(body, "copies", expect=400)["message"]
    assert service.get("runs") == []
