import json
import shutil
import time
from datetime import UTC, datetime, timedelta
from email.utils import formatdate
from pathlib import Path
from threading import Event

import pytest

import graphferry
from graphferry import ConfigError, OptionError, ServerError
from tests.support import programs
from tests.support.mirroring import mirror  # noqa: F401
from tests.support.proxy import Reply

ANN, ACME = {"source": "Git", "uid": "ann"}, {"source": "Git", "uid": "acme"}


@pytest.fixture
def copy(mirror):  # noqa: F811
    return lambda *ends, **options: mirror(*ends, mirror=False, **options)


def age_by_an_hour():
    saved = json.loads(Path("state.json").read_text())
    then = (datetime.now(UTC) - timedelta(hours=1)).isoformat()
    known = saved["freshness"]
    known |= {"succeeded": then, "models": dict.fromkeys(known["models"], then)}
    Path("state.json").write_text(json.dumps(saved))


def behind():
    models = graphferry.status("state.json").models
    return {name for name, model in models.items() if model.lag_seconds > 200}


def test_lag_starts_with_the_run_for_every_model_that_it_chose(copy, src, dst):
    src.insert("vcs_User", ANN)
    before = datetime.now(UTC)
    copy(src, dst)
    report = graphferry.status("state.json", max_lag="200s")
    assert (report.exit_code, report.models.keys()) == (0, src.schema.models.keys())
    took = (datetime.now(UTC) - before).total_seconds()
    assert all(0 < model.lag_seconds <= took for model in report.models.values())

    age_by_an_hour()
    copy(src, dst, models=["vcs_User"])
    assert behind() == src.schema.models.keys() - {"vcs_User"}
    assert graphferry.status("state.json", max_lag="59m").exit_code == 1
    assert graphferry.status("state.json", max_lag="2h").exit_code == 0
    copy(src, dst, exclude_models=["org_Team"])
    assert not behind()


@pytest.mark.slow
def test_a_dry_run_counts_for_nothing_and_a_failed_one_for_what_it_finished(
    copy, src, dst, proxy_to
):
    src.insert("vcs_Organization", ACME)
    src.insert("vcs_Repository", {"name": "api", "organization": ACME})
    reads, both = proxy_to(src), {"models": ["vcs_Organization", "vcs_Repository"]}
    copy(reads.graph, dst, **both)
    age_by_an_hour()
    copy(reads.graph, dst, dry_run=True, **both)
    assert len(behind()) == 2

    src.insert("vcs_Repository", {"name": "web", "organization": ACME})
    reads.on("query read.*vcs_Repository_bool", Reply(400), after=4)
    with pytest.raises(ServerError):
        copy(reads.graph, dst, **both, src_config={"page_size": 1})
    assert behind() == {"vcs_Repository"}


def test_a_failed_round_of_a_watch_counts_for_what_it_finished_however_long_it_took(
    copy, src, dst, proxy_to
):
    def a_minute_later(request):
        reply = request.forward()
        reply.headers["date"] = formatdate(time.time() + 60, usegmt=True)
        return reply

    src.insert("vcs_Organization", ACME)
    src.insert("vcs_Repository", *({"name": name, "organization": ACME} for name in "ab"))
    (reads := proxy_to(src)).on("query read.*vcs_Repository_bool", Reply(400), after=1)
    reads.on("query read", a_minute_later)
    (stop := Event()).set()

    with pytest.raises(ServerError):
        copy(reads.graph, dst, watch="1s", stop=stop, src_config={"page_size": 1})

    models = graphferry.status("state.json").models
    assert models["vcs_Organization"].current_as_of
    assert not models["vcs_Repository"].current_as_of


def test_an_older_state_file_opens_and_shows_no_success():
    shutil.copy(Path(__file__).with_name("version_1.json"), "state.json")
    report = graphferry.status("state.json")
    assert (report.exit_code, report.last_success, report.lag_seconds) == (0, None, None)
    assert report.source
    assert graphferry.status("state.json", max_lag="1d").exit_code == 1


def test_what_is_no_state_is_named():
    with pytest.raises(ConfigError, match=r"no state file state\.json"):
        graphferry.status("state.json")
    Path("state.json").write_text("{")
    with pytest.raises(ConfigError, match=r"state\.json"):
        graphferry.status("state.json")
    with pytest.raises(OptionError, match="--max-lag"):
        graphferry.status("state.json", max_lag="soon")
    with pytest.raises(OptionError, match="either"):
        graphferry.status()


@pytest.mark.slow
def test_the_command_exits_1_past_the_lag(copy, src, dst):
    copy(src, dst)
    age_by_an_hour()
    assert "Lag: 1 h 0 min" in programs.graphferry("status", "--state", "state.json").stdout
    flags = "--state", "state.json", "--json", "--max-lag", "10m"
    done = programs.graphferry("status", *flags, expect=1)
    assert json.loads(done.stdout)["models"]["vcs_User"]["lag_seconds"] >= 3600
    assert "over 10m" in done.stderr
