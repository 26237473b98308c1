# ruff: noqa: F811
import json
import os
import signal
import subprocess
import sys
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path

import pytest

import graphferry
from graph_core.errors import ConfigError, GraphferryError
from graphferry.migrations.engines.emr import clusters, launch, plan, software
from graphferry.migrations.job import job_file
from graphferry.migrations.reports.model import MigrationReport
from graphferry.migrations.syntax import placeholders
from tests.support import programs
from tests.support.aws import aws, aws_server, no_stores, refusal  # noqa: F401
from tests.support.emr import DONE, ROOT, emr  # noqa: F401
from tests.support.migrations import memory
from tests.support.postgres_server import PASSWORD, postgres  # noqa: F401
from tests.support.spark_server import install_java

SOURCE = {"platform": "postgres", "server": "db.example", "database": "d", "table": "t"}
DESTINATION = SOURCE | {"table": "u"}


def job(source=None, more=None, **cluster):
    ends = {"source": SOURCE | (source or {}), "destination": DESTINATION} | (more or {})
    return job_file.as_document(
        ends | {"cluster": {"pipelinename": "p", "awsenv": "dev"} | cluster}, "job"
    )


def run(document, report=None):
    report = report or MigrationReport()
    launch.Launch(plan.Plan(document, "job"), report).run()
    return report


def test_a_run_starts_the_cluster_that_the_job_describes_and_ends_it(emr):
    report = run(
        job(
            {"jksfiles": ["s3://keys/a b.pem"]},
            NodeCount="3",
            instance_type="m6g.xlarge",
            slave_instance_type="r6g.xlarge",
            emr_release_version="emr-7.10.0",
            subnet_id="subnet-1",
            ec2_key_name="key",
            ec2instanceprofile="loader",
            emr_service_role="service",
            emr_security_configuration="locked",
            master_security_group="sg-1",
            slave_security_group="sg-2",
            service_access_security_group="sg-3",
            hive_properties={"EMR.secret@javax.jdo.option.ConnectionPassword": "arn:x"},
            hdfs_properties={"dfs.replication": 1, "comment_why": "small"},
            core_site_properties={"fs.trash": True},
            bootstrap_action_file_path="s3://own/setup.sh",
            bootstrap_action_arguments=["a b"],
            bootstrapactionstring="echo $${HOME}",
            ComponentInfo="c",
            team="data",
            tags={"Team": "ops", "x": "y"},
        )
    )
    assert (report.migrations, report.error, report.notes) == (DONE.migrations, None, [])
    assert (emr.states, emr.leftovers) == (["TERMINATED"], [])
    (asked,) = emr.aws.asked("RunJobFlow")
    own, text, ours = (action["ScriptBootstrapAction"] for action in asked.pop("BootstrapActions"))
    assert own == {"Path": "s3://own/setup.sh", "Args": ["a b"]}
    assert emr.read(text["Path"]) == b"#!/bin/bash\necho ${HOME}\n"
    assert emr.read(ours["Args"][0]) == software.wheel()
    assert ".whl[aws,postgres,spark,vault]'" in emr.read(ours["Path"]).decode()
    assert "cp 's3://keys/a b.pem' /mnt/bootstrapfiles/" in emr.read(ours["Path"]).decode()
    tags = {tag["Key"]: tag["Value"] for tag in asked.pop("Tags")}
    assert tags.pop(clusters.SOFTWARE_TAG) in ours["Path"]
    assert tags == {"ComponentInfo": "c", "Team": "ops", "x": "y"}
    assert {c["Classification"]: c["Properties"] for c in asked.pop("Configurations")} == {
        "core-site": {"fs.trash": "true"},
        "hdfs-site": {"dfs.replication": "1"},
        "hive-site": {"EMR.secret@javax.jdo.option.ConnectionPassword": "arn:x"},
    }
    assert asked == {
        "Name": "dev-emr-p-pipeline",
        "ReleaseLabel": "emr-7.10.0",
        "Applications": [{"Name": "Hadoop"}, {"Name": "Hive"}],
        "Instances": {
            "InstanceCount": 3,
            "MasterInstanceType": "m6g.xlarge",
            "SlaveInstanceType": "r6g.xlarge",
            "Ec2KeyName": "key",
            "Ec2SubnetId": "subnet-1",
            "EmrManagedMasterSecurityGroup": "sg-1",
            "EmrManagedSlaveSecurityGroup": "sg-2",
            "ServiceAccessSecurityGroup": "sg-3",
            "KeepJobFlowAliveWhenNoSteps": True,
        },
        "JobFlowRole": "loader",
        "ServiceRole": "service",
        "SecurityConfiguration": "locked",
        "AutoTerminationPolicy": {"IdleTimeout": 900},
        "LogUri": f"{ROOT}/logs/",
    }


def test_secrets_travel_only_in_the_sealed_job(emr, monkeypatch):
    variables = {"HOME": "variable-pw", "VAULT_ADDR": "https://v.example", "VAULT_TOKEN": "mine"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    stored = 'inlinesecret{{"secretname": "n"}}'
    run(
        job(
            {"login": stored, "password": "literal-pw", "table": "${HOME}$${KEPT}"},
            {"useremailaddress": "ada@example.com"},
            sparksubmitparams="--conf a=b=spark-pw --executor-memory=9g --conf 'c=d e'",
            spark_defaults_properties={"a": "loses", "f": 1},
            spark_hive_properties={"hive.metastore.uris": "thrift://h:1", "unset": ""},
            spark_metrics_properties={"*.sink": "x"},
            spark_env_properties={"TZ": "UTC"},
        )
    )
    assert "-pw" not in json.dumps(emr.aws.asked("RunJobFlow") + emr.aws.asked("AddJobFlowSteps"))
    assert b"literal-pw" not in emr.sealed
    keys = {"login": stored, "password": "literal-pw", "table": "${GRAPHFERRY_JOB_HOME}$${KEPT}"}
    sent = {"migrations": [{"source": SOURCE | keys, "destination": DESTINATION}]}
    assert json.loads(emr.parcel.job) == sent
    assert emr.parcel.environment == {
        "GRAPHFERRY_JOB_HOME": "variable-pw",
        "VAULT_ADDR": "https://v.example",
        "VAULT_AWS_ROLE": "EMR_EC2_DefaultRole",
    }
    assert emr.parcel.spark_settings == {
        "a": "b=spark-pw",
        "c": "d e",
        "f": "1",
        "spark.executor.memory": "9g",
        "spark.executorEnv.TZ": "UTC",
        "spark.hadoop.hive.metastore.uris": "thrift://h:1",
        "spark.metrics.conf.*.sink": "x",
    }


@pytest.mark.parametrize(
    ("document", "reason"),
    [
        (job(pipelinename=""), "needs pipelinename and awsenv"),
        (job(nodecont=2), "Did you mean nodecount"),
        (job(cronexpression="61 * * * *"), "cronexpression"),
        (job(emr_release_version="emr-5.31.0"), "must be a 7.x release"),
        (job(sparksubmitparams="--class Main a.jar"), "cannot have --class"),
        (job(sparksubmitparams="--conf a"), "--conf lacks a value"),
        (job(spark_submit_arguments=["a"]), "are for a jar"),
        (job(subnet_id="${UNSET_SUBNET}"), "UNSET_SUBNET"),
        (job(tags={"a": 'inlinesecret{{"secretname": "n"}}'}), "too late for cluster"),
        (job(core_site_properties={"fs.s3a.secret.key": "abc"}), "fs.s3a.secret.key holds a sec"),
        (job({"password": "reused-pw"}, bootstrap_action_arguments=["reused-pw"]), "1 holds a sec"),
        (job(more={"destination": {"platform": "sqlite", "path": "a", "table": "t"}}), "own disk"),
        (
            job(more={"destination": {"platform": "graph", "address": "a.db", "model": "m"}}),
            "own disk",
        ),
        (job({"alias": "a"}, {"sql": {"inputfile": {"path": "q.sql"}}}), "Use s3path"),
        (job(more={"destination": memory()}), "only graphferry's own platforms"),
    ],
)
def test_what_cannot_work_is_refused_before_any_call(emr, document, reason):
    with pytest.raises(ConfigError, match=reason):
        run(document)
    assert emr.aws.calls == []


def test_a_run_of_the_service_sends_only_what_its_jobs_may_see(emr, monkeypatch):
    monkeypatch.setenv(placeholders.ALLOWED, "")
    with pytest.raises(ConfigError, match="--allow-variable HOME"):
        run(job({"table": "${HOME}"}))
    with pytest.raises(ConfigError, match="mail login"):
        run(job(more={"destination": {"platform": "email", "to": "ada@example.com"}}))


def test_a_kept_cluster_is_reused_until_a_job_ends_or_restarts_it(emr):
    run(job(terminateclusterafterexecution="false"))
    assert emr.aws.asked("RunJobFlow")[0]["AutoTerminationPolicy"] == {"IdleTimeout": 2 * 86_400}
    run(job())
    assert (emr.states, len(emr.clusters[0].steps)) == (["RUNNING"], 2)
    with pytest.raises(ConfigError, match="End it, or set forcerestart"):
        run(job({"jksfilepath": "s3://keys/new.pem"}, terminateclusterafterexecution=True))
    assert emr.states == ["RUNNING"]
    run(job(forcerestart=True, terminateclusterafterexecution=False))
    assert emr.states == ["TERMINATED", "RUNNING"]
    run(job(terminateclusterafterexecution=True))
    assert (emr.states, emr.leftovers) == (["TERMINATED", "TERMINATED"], [])


def test_a_cluster_stays_up_for_the_step_of_another_run(emr):
    def work():
        emr.finish()
        emr.clusters[0].add_steps([{"name": "other"}])

    emr.work = work
    assert "stays up for another run's step" in run(job()).notes[0]
    assert emr.states != ["TERMINATED"]


@pytest.mark.parametrize(("status", "error"), [("failed", "The job failed."), ("unfinished", None)])
def test_any_report_but_a_success_fails_the_run(emr, status, error):
    emr.work = lambda: emr.finish(MigrationReport(status=status, error=error), "FAILED")
    report = run(job())
    assert report.error == (error or "The job did not finish.")
    assert f"{ROOT}/logs/{emr.clusters[0].id}/, in steps/{emr.step.id}" in report.notes[0]
    assert (emr.states, emr.leftovers) == (["TERMINATED"], [])


@pytest.mark.parametrize("state", ["COMPLETED", "FAILED"])
def test_a_step_with_no_report_fails(emr, state):
    def work():
        emr.finish(None, state)
        emr.step.start()
        emr.step.last_state_change_reason = "Out of memory"

    emr.work = work
    with pytest.raises(GraphferryError, match=f"{state}.*memory. Some rows may.*Logs go to {ROOT}"):
        run(job())
    assert (emr.states, emr.leftovers) == (["TERMINATED"], [])


def test_a_cluster_that_dies_gives_its_reason(emr):
    def work():
        emr.finish(None, "CANCELLED")
        emr.clusters[0].state = "TERMINATED_WITH_ERRORS"
        emr.clusters[0].last_state_change_reason = "Bootstrap action 1 failed"

    emr.work = work
    with pytest.raises(GraphferryError, match=r"action 1 failed\. No rows were written"):
        run(job())


def test_a_refused_cluster_leaves_nothing(emr):
    emr.aws.before["RunJobFlow"] = lambda _: refusal("ValidationException", "Invalid subnet")
    with pytest.raises(GraphferryError, match="Invalid subnet"):
        run(job())
    assert (emr.states, emr.leftovers) == ([], [])


def test_throttling_ends_neither_the_run_nor_the_clean_up(emr):
    polls, ends = ([refusal("ThrottlingException")] * count for count in (20, 2))
    emr.work = lambda: polls.pop() if polls else emr.finish()
    emr.aws.before["TerminateJobFlows"] = lambda _: ends and ends.pop()
    assert run(job()).migrations == DONE.migrations
    assert emr.states == ["TERMINATED"]


def test_a_cluster_that_cannot_be_ended_is_named(emr):
    emr.aws.before["TerminateJobFlows"] = lambda _: refusal("AccessDeniedException")
    (note,) = run(job()).notes
    assert f"{emr.clusters[0].id} stays up until its idle time-out" in note
    assert emr.leftovers == []


@pytest.fixture
def signals(stack):
    """The handlers that the command installs."""
    for number in (signal.SIGINT, signal.SIGTERM):
        stack.callback(signal.signal, number, signal.signal(number, signal.default_int_handler))


def terminate(_=None):
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(0.2)  # The main thread handles it.


def test_a_signal_while_the_cluster_is_being_made_still_ends_it(emr, signals):
    emr.aws.before["RunJobFlow"] = terminate
    with pytest.raises(KeyboardInterrupt):
        run(job())
    assert (emr.states, emr.clusters[0].steps, emr.leftovers) == (["TERMINATED"], [], [])


def test_a_host_that_exits_on_a_signal_still_ends_the_cluster(emr, signals):
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(9))
    emr.aws.before["RunJobFlow"] = terminate
    with pytest.raises(SystemExit):
        graphferry.migrate(job(), engine="emr", report="r.json")
    assert (emr.states, emr.leftovers) == (["TERMINATED"], [])
    assert json.loads(Path("r.json").read_text())["status"] == "interrupted"


def test_the_library_runs_a_job_from_another_thread(emr):
    with ThreadPoolExecutor() as pool:
        report = pool.submit(graphferry.migrate, job(), engine="emr").result()
    assert (report.status, report.migrations) == ("succeeded", DONE.migrations)
    assert (emr.states, emr.leftovers) == (["TERMINATED"], [])


def test_a_signal_cancels_only_our_step_on_a_reused_cluster(emr, signals):
    run(job(terminateclusterafterexecution=False))

    def work():
        emr.work = emr.step.start
        terminate()

    emr.work, report = work, MigrationReport()
    with pytest.raises(KeyboardInterrupt):
        run(job(), report)
    assert [asked["StepIds"] for asked in emr.aws.asked("CancelSteps")] == [[emr.step.id]]
    assert report.notes == ["The step gave no report. Some rows may have been written."]
    assert (emr.states, emr.leftovers) == (["RUNNING"], [])


@pytest.mark.outside
def test_the_command_checks_a_job_and_then_shows_and_mails_its_report(emr, start_mail):
    inbox = start_mail()
    Path("old.json").write_text(json.dumps(job(emr_release_version="emr-6.9.0")))
    checked = programs.graphferry("migrate", "old.json", "--engine=emr", "--check", expect=1)
    assert ("7.x release" in checked.stderr, emr.aws.calls) == (True, [])
    Path("job.json").write_text(json.dumps(job(more={"useremailaddress": "ada@example.com"})))
    said = programs.graphferry("migrate", "job.json", "--engine=emr").stderr
    assert f"Ended the EMR cluster {emr.clusters[0].id}" in said
    assert "Done: 7 rows" in said
    assert [mail.to for mail in inbox.mails] == [["ada@example.com"]]


def test_ctrl_c_ends_the_cluster_and_writes_the_report(emr):
    Path("job.json").write_text(json.dumps(job()))
    emr.work = lambda: None if emr.aws.asked("CancelSteps") else process.send_signal(signal.SIGINT)
    process = programs.start("migrate", "job.json", "--engine", "emr", "--report", "report.json")
    said = process.communicate(timeout=120)[1]
    assert process.returncode == 130, said
    assert (emr.states, emr.leftovers) == (["TERMINATED"], [])
    report = MigrationReport.from_json(Path("report.json").read_bytes())
    assert (report.name, report.engine, report.status) == ("p", "emr", "interrupted")


@pytest.mark.outside
def test_the_wheel_holds_every_package_and_installs():
    project = tomllib.loads((programs.ROOT / "pyproject.toml").read_text())
    assert (
        list(software.PACKAGES) == project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    )
    Path(software.WHEEL).write_bytes(software.wheel())
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-index", "--no-deps", "--no-compile"]
    subprocess.run([*pip, "--target", "site", software.WHEEL], check=True)
    (installed,) = metadata.distributions(path=["site"])
    assert "postgres" in installed.entry_points.select(group="graphferry.platforms").names
    node = "graphferry/migrations/engines/emr/node.py"
    assert Path("site", node).read_bytes() == (programs.ROOT / node).read_bytes()


def run_with_the_real_step(emr, document, report=None):
    """Runs the step's own command here, with this Python in place of the node's."""
    steps = []

    def work():
        if not steps:
            emr.step.start()
            steps.append(subprocess.Popen([sys.executable, *emr.step.args[1:]]))
        if steps[0].poll() is not None:
            emr.step.state = "FAILED" if steps[0].returncode else "COMPLETED"
        time.sleep(0.3)

    emr.work = work
    try:
        return run(document, report)
    finally:
        for step in steps:
            step.terminate()
            step.wait()


def job_whose_spark_runs(script):
    Path("bin").mkdir()
    Path("bin/spark-submit").write_text(f"#!/bin/sh\n{script}\n")
    Path("bin/spark-submit").chmod(0o700)
    return job(spark_env_properties={"SPARK_HOME": str(Path.cwd())})


@pytest.mark.outside
def test_the_step_stops_though_no_cancellation_reaches_it(emr, monkeypatch, signals):
    monkeypatch.setattr(launch, "STOP_SECONDS", 0.2)
    monkeypatch.setattr(launch, "STOP_POLLS", 500)
    document, report = (
        job_whose_spark_runs(f"kill -INT {os.getpid()}; exec sleep 200"),
        MigrationReport(),
    )
    with pytest.raises(KeyboardInterrupt):
        run_with_the_real_step(emr, document, report)
    assert report.error == "The step was stopped. No rows were written."


@pytest.mark.outside
def test_the_step_reports_a_spark_that_does_not_start(emr):
    report = run_with_the_real_step(emr, job_whose_spark_runs("exit 1"))
    assert report.error == "Spark did not start on the cluster. No rows were written."
    assert (emr.states, emr.leftovers) == (["TERMINATED"], [])


@pytest.mark.outside
def test_the_step_runs_the_job_on_a_real_spark(emr, postgres, monkeypatch):
    source, destination = postgres.keys(alias="a"), postgres.keys()
    postgres.sql(f"create table {source['table']} as select generate_series(1, 4) as n")
    emr.aws.client("secretsmanager").create_secret(Name="db", SecretString=PASSWORD)
    monkeypatch.setenv("DB_PASSWORD", PASSWORD)
    source["password"] = "${DB_PASSWORD}"
    destination["password"] = (
        'inlinesecret{{"secretstore":"aws_secrets_manager","secretname":"db"}}'
    )
    install_java()
    variables = {"SPARK_LOCAL_IP": "127.0.0.1", "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1"}
    report = run_with_the_real_step(
        emr,
        job(
            source,
            {"destination": destination, "sql": {"query": "select n * n as square from a"}},
            spark_env_properties=variables,
            spark_defaults_properties={"spark.master": "local[1]", "spark.ui.enabled": False},
        ),
    )
    assert [(result.error, result.rows) for result in report.migrations] == [(None, 4)], report
    squares = postgres.sql(f"select * from {destination['table']} order by 1")
    assert squares == [(1,), (4,), (9,), (16,)]
    assert (emr.states, emr.leftovers) == (["TERMINATED"], [])
