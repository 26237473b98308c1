import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import graphferry
from graphferry import ConfigError, api, jobs
from tests.support.graphs import KEY, encode

FILE = Path("graphferry.yaml")
JOB = """\
graphs: {prod: {url: a.db}, staging: {url: b.db}}
jobs:
  nightly:
    {from: prod, to: staging, mirror: true, verify: true, models: [a, b], max_delete: 5,
     mask_key: "${MASK_KEY}", src_config: {page_size: 5, jobs: 2}}
"""


@pytest.fixture
def asked(cli, monkeypatch):
    """Runs the job from the command line, and gives what it asks of `copy`."""
    FILE.write_text(JOB)
    monkeypatch.setenv("MASK_KEY", "k" * 16)

    def run(*flags):
        found = {}

        def copy(progress, output, stop=None, **arguments):
            found.update(arguments)
            raise KeyboardInterrupt

        monkeypatch.setattr(api, "copy", copy)
        cli("run", "nightly", *flags, expect=130)
        return {name: value() if callable(value) else value for name, value in found.items()}

    return run


def test_flags_override_the_job_and_the_others_leave_it_alone(asked):
    job = {"src": "prod", "dst": "staging", "mirror": True, "verify": True, "max_delete": 5}
    job |= {"models": ["a", "b"], "mask_key": "k" * 16, "src_config": {"page_size": 5, "jobs": 2}}
    assert asked() == job
    flags = "--no-mirror --create --max-delete 0 --models c --to c.db --src.page_size 9"
    assert asked(*flags.split()) == job | {
        "mirror": False,
        "create": True,
        "max_delete": 0,
        "models": ("c",),
        "dst": "c.db",
        "src_config": {"page_size": 9, "jobs": 2},
    }
    assert asked("--dry-run") == job | {"dry_run": True, "verify": False, "watch": None}


def test_a_switch_cannot_be_both_on_and_off(cli):
    assert "given 2 times" in cli("run", "nightly", "--mirror", "--no-mirror", expect=2).stderr


def test_a_missing_file_or_job_is_explained():
    with pytest.raises(ConfigError, match=r"There is no graphferry.yaml in .* or above it"):
        graphferry.run("nightly")
    FILE.write_text(JOB)
    with pytest.raises(ConfigError, match=r"has no job nigthly. Did you mean nightly\?"):
        graphferry.run("nigthly")
    with pytest.raises(ConfigError, match=r"has no job x. Its jobs are nightly."):
        graphferry.run("x")


@pytest.mark.slow
def test_a_job_copies_verifies_and_compares_one_sample_under_one_now(
    src, dst, proxy_to, monkeypatch, caplog
):
    now, proxy = datetime.now(UTC), proxy_to(src)
    api = {"name": "api", "organization": {"source": "Git", "uid": "acme"}}
    created = {n: (now - timedelta(n, hours=12)).isoformat() for n in range(60)}
    pulls = [{"number": n, "repository": api, "createdAt": at} for n, at in created.items()]
    src.insert("vcs_PullRequest", *pulls)
    monkeypatch.setenv("PROD_KEY", KEY)
    (folder := Path("ops")).mkdir()
    (folder / "s.yaml").write_text("vcs_PullRequest: {createdAt: {_gte: now-30d}, _sample: 10}")
    graphs = {"prod": {"url": proxy.graph.address, "key": "${PROD_KEY}", "protected": True}}
    job = {"from": "prod", "to": str(dst.path), "subset": "s.yaml", "mirror": True, "verify": True}
    (file := folder / FILE).write_text(json.dumps({"graphs": graphs, "jobs": {"j": job}}))

    with caplog.at_level("INFO", "graphferry"):
        assert graphferry.run("j", project=file).verify.equal

    chosen = dst.column("vcs_PullRequest", "number")
    assert len(chosen) == 10
    assert max(chosen) < 30
    sent = encode([request.json for request in proxy.requests]).decode()
    bounds = re.findall(r'"createdAt":\{"_gte":"(.*?)"', sent)
    [pinned] = re.findall(r"The subset's now is (\S+)", caplog.text)
    assert len(bounds) > 3
    assert set(bounds) == {(datetime.fromisoformat(pinned) - timedelta(30)).isoformat()}
    assert graphferry.run("j", project=file).totals.written == 0
    monkeypatch.chdir(folder)
    assert graphferry.diff("prod", dst.path, subset="s.yaml").equal
    with pytest.raises(ConfigError, match="prod is protected"):
        graphferry.run("j", src=dst.path, dst="prod")


def test_a_job_that_cannot_start_replaces_the_last_report_but_no_other_file():
    FILE.write_text('jobs: {j: {from: a.db, to: b.db, report: last.json, mask_key: "${UNSET}"}}')
    Path("last.json").write_text('{"status": "succeeded"}')
    Path("b.db").write_text("rows")
    for keywords in ({}, {"report": "b.db"}):
        with pytest.raises(ConfigError, match="UNSET") as raised:
            graphferry.run("j", **keywords)
        assert raised.value.report.status == "failed"
    assert "UNSET" in json.loads(Path("last.json").read_text())["error"]
    assert Path("b.db").read_text() == "rows"


def test_a_jobs_keys_do_not_follow_it_to_another_graph(monkeypatch):
    monkeypatch.setenv("A", "a-secret")
    FILE.write_text(
        'jobs: {j: {from: a.db, to: b.db, src_api_key: "${A}", dst_api_key: "${A}", dst_config:\n'
        '  {headers: {X-Key: "${A}"}, edition_configs: {api_key: "${A}", max_retries: 1}}}}'
    )
    assert jobs.arguments_of(jobs.find(), "j", {"dst": "c.db"}) == {
        "src": str(Path("a.db").absolute()),
        "src_api_key": "a-secret",
        "dst": "c.db",
        "dst_config": {"edition_configs": {"max_retries": 1}},
    }
