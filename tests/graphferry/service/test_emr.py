# ruff: noqa: F811
import json

import pytest

from graph_core.errors import ConfigError
from tests.support.aws import aws, aws_server, no_stores, refusal  # noqa: F401
from tests.support.emr import emr  # noqa: F401
from tests.support.service import NAME, job, until

FOLDER = {"platform": "s3", "s3path": "staging/in", "fileformat": "csv"}


def kept_job():
    cluster = job()["cluster"] | {"terminateclusterafterexecution": False}
    return {"source": FOLDER, "destination": FOLDER | {"s3path": "staging/out"}, "cluster": cluster}


def terminate(service, **options):
    return service.call("POST", "TerminateCluster", pipelinename=NAME, **options)["message"]


def test_an_engine_that_is_not_set_up_stops_the_service_at_its_start(settings, no_stores):
    with pytest.raises(ConfigError, match="needs GRAPHFERRY_EMR_STAGING"):
        settings(engine="emr")
    with pytest.raises(ConfigError, match="sc://"):
        settings(engine="spark", master="spark://127.0.0.1:7077")


def test_what_emr_cannot_run_is_refused_and_not_scheduled(start, emr):
    assert "own disk" in start(engine="emr").submit(job(cron="0 0 1 1 *"), expect=400)["message"]


def test_a_job_in_s3_runs_on_emr_and_terminate_ends_the_cluster_that_it_kept(start, emr):
    emr.s3.put_object(Bucket="staging", Key="job.json", Body=json.dumps(kept_job()))
    service = start(is_real=True, engine="emr")
    run = service.run({"jsoninputfile": {"s3path": "staging/job.json"}})
    assert (run["pipelinename"], run["status"]) == (NAME, "succeeded"), run["log"]
    assert (run["report"]["migrations"][0]["rows"], emr.states) == (7, ["RUNNING"])
    emr.aws.before["TerminateJobFlows"] = lambda _: refusal("AccessDeniedException")
    assert "may still be up" in terminate(service, expect=502)
    del emr.aws.before["TerminateJobFlows"]
    machines = {"InstanceCount": 1, "KeepJobFlowAliveWhenNoSteps": True}
    emr.aws.client("emr").run_job_flow(Name=NAME, Instances=machines)  # It is not ours.
    assert f"{emr.clusters[0].id} was ended" in terminate(service)
    assert (emr.states, emr.leftovers) == (["TERMINATED", "WAITING"], [])


def test_terminate_cancels_the_step_before_it_ends_the_cluster(start, emr):
    emr.work = lambda: None
    service = start(is_real=True, engine="emr")
    service.submit(kept_job())
    until(lambda: emr.aws.asked("DescribeStep"))
    terminate(service)
    run = service.ended(1)
    assert (run["status"], run["exit_code"]) == ("interrupted", 130), run["log"]
    assert run["notes"] == [f"The EMR cluster {emr.clusters[0].id} was ended."]
    calls = [name for name, _ in emr.aws.calls if name in ("CancelSteps", "TerminateJobFlows")]
    assert (calls, emr.leftovers) == (["CancelSteps", "TerminateJobFlows"], [])
