"""What the service tells of its runs and schedules."""

from pathlib import Path

from tests.support.service import NAME, job

YEARLY = "0 0 1 1 *"


def test_a_schedule_can_run_now_and_is_never_dropped_in_silence(start):
    service = start()
    service.submit(job(cron="0 0 2 1 *"))
    assert "replaces its schedule 0 0 2 1 *" in service.submit(job(cron=YEARLY))["message"]
    before = service.get("schedules")

    assert service.call("POST", "schedules/run", pipelinename=NAME, expect=202)["run"] == 1
    service.call("POST", "schedules/run", pipelinename=NAME, expect=409)
    Path("go").touch()
    assert service.ended(1)["status"] == "succeeded"
    assert service.get("schedules") == before

    said = service.submit(job())["message"]
    assert f"Its schedule, {YEARLY}, was removed" in said
    service.call("POST", "schedules/run", pipelinename=NAME, expect=404)


def test_the_history_is_filtered_as_asked_or_the_request_is_refused(start):
    service = start()
    Path("go").touch()
    service.run(job("nightly"))
    Path("go").unlink()
    service.submit(job("other"))

    def ids(**query):
        return [run["id"] for run in service.get("runs", **query)]

    assert ids(status="succeeded", limit=1) == ids(pipelinename="nightly") == [1]
    assert ids(pipelinename="dev-emr-other-pipeline") == [2]
    assert ids(pipelinename="other", status="succeeded") == []
    service.get("runs", pipelinename="nigthly", expect=404)
    for query in ({"status": "done"}, {"state": "failed"}, {"status": ["failed", "skipped"]}):
        service.get("runs", expect=400, **query)
    service.get("schedules", pipelinename="nightly", expect=400)
    service.get("healthCheck", probe="1")

    service.submit(job(cluster={"pipelinename": "nightly", "awsenv": "prod"}))
    said = service.get("runs", pipelinename="nightly", expect=400)["message"]
    assert "dev-emr-nightly-pipeline or prod-emr-nightly-pipeline" in said


def test_the_history_gives_the_cause_of_a_failure(start):
    service = start(is_real=True)
    service.run(job(source={"path": "nowhere.csv"}))
    [run] = service.get("runs")
    assert run["error"].startswith("The job failed. Migration 1: ")
    assert "nowhere.csv" in run["error"]


def test_a_run_that_takes_too_long_has_a_note_and_is_mailed_as_a_failure_is(start, start_mail):
    inbox, service = start_mail(), start(is_real=True)
    run = service.run(job(maxexecutiontime="0.000001", failureemailaddress="ops@example.com"))
    assert run["status"] == "succeeded"
    assert run["notes"] == ["The run took more than maxexecutiontime, 1e-06 min."]
    [mail] = inbox.mails
    assert mail.to == ["ops@example.com"]
    assert mail["Subject"] == "graphferry people: succeeded, outside its time limits"
