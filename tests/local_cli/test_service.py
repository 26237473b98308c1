import json
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.support import processes, programs
from tests.support.service import NAME, TOKEN, Client, job, slow_job, until

pytestmark = pytest.mark.outside


@pytest.fixture
def start(stack):
    def started():
        process = programs.start("service", "--port=0", env={"GRAPHFERRY_SERVICE_TOKEN": TOKEN})
        stack.callback(process.communicate)
        stack.callback(process.terminate)
        url = process.stdout.readline().strip()
        assert url.startswith("http://127.0.0.1:"), process.stderr.read()
        return process, Client(url)

    return started


def test_a_scheduled_job_runs_after_a_restart_and_is_mailed(start, start_mail):
    inbox = start_mail("smtp")
    process, service = start()
    service.submit(job(cron="* * * * *", useremailaddress="ada@example.com"))
    process.terminate()
    assert process.wait() == 0
    restarted = datetime.now(UTC)
    _, service = start()

    def fresh_runs():
        runs = [run for run in service.get("runs") if run["status"] != "skipped"]
        return [run for run in runs if datetime.fromisoformat(run["due_at"]) > restarted]

    tick = datetime.fromisoformat(service.get("schedules")[0]["next_at"])
    if not fresh_runs():
        time.sleep(max(tick.timestamp() - time.time(), 0))
    run = service.ended(until(fresh_runs)[-1]["id"])
    assert (run["pipelinename"], run["status"]) == (NAME, "succeeded")
    assert "Zoë" in next(Path("out").glob("*.json")).read_text()
    mail = inbox.mails[-1]
    assert (mail.to, mail["Subject"]) == (["ada@example.com"], "graphferry people: succeeded")
    assert "people.csv" in mail.html


def test_a_run_shows_no_credential_in_proc_and_ends_with_a_killed_service(start, start_mail):
    inbox = start_mail("smtp")
    process, service = start()
    service.submit(slow_job() | {"failureemailaddress": "ops@example.com"})
    with Path("slow.sql").open("wb", buffering=0) as pipe:  # It opens once the run reads it.
        shown = [Path(f"/proc/{pid}/environ").read_text() for pid in processes.family(process.pid)]
        leaks = [TOKEN in text or inbox.url in text for text in shown]
        assert leaks == [False] * 3  # The service, the keeper and the run.
        process.kill()
        process.wait()
        _, service = start()
        with pytest.raises(BrokenPipeError):
            pipe.write(b"select 1")
    run = service.get("runs/1")
    assert (run["status"], run["exit_code"]) == ("interrupted", 130), json.dumps(run)
    assert run["report"]["migrations"][0]["status"] == "interrupted"
    assert "service stopped" in run["error"]
    assert [mail["Subject"] for mail in inbox.mails] == ["graphferry people: interrupted"]
