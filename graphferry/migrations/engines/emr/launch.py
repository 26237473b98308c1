"""Runs a job as an EMR step: finds or starts the cluster, follows the step, and cleans up."""

import logging
import os
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar
from uuid import uuid4

from graph_core.errors import ConfigError, GraphferryError
from graphferry.migrations.credentials import aws
from graphferry.migrations.engines.emr import clusters, software
from graphferry.migrations.engines.emr.plan import Plan
from graphferry.migrations.engines.emr.staging import StagedJob, Staging
from graphferry.migrations.platform_api import RetryableError
from graphferry.migrations.reports.model import MigrationReport

log = logging.getLogger(__name__)

STAGING_VARIABLE = "GRAPHFERRY_EMR_STAGING"
POLL_SECONDS, STOP_SECONDS = 15.0, 2.0
TRIES, POLL_TRIES, STOP_POLLS = 6, 240, 10  # The service gives a run 30 s to stop.
_WAKE_SECONDS = 0.05
"""A signal that went to another thread is handled only once the main thread wakes.

That thread sleeps, since an interrupt within `futures.wait` could leave the future locked.
"""
_ACTIVE = ["PENDING", "RUNNING", "CANCEL_PENDING"]
T = TypeVar("T")


def staging_root() -> str:
    root = os.environ.get(STAGING_VARIABLE, "").strip().rstrip("/")
    if not re.fullmatch(r"s3://[^/]+(/.+)?", root):
        raise ConfigError(f"--engine emr needs {STAGING_VARIABLE}, such as s3://BUCKET/FOLDER.")
    return root


class Launch:
    """One run on EMR, as seen from this machine. It copies the step's report into its own."""

    def __init__(self, plan: Plan, report: MigrationReport) -> None:
        root = staging_root()
        plan.check_variables()
        self._plan, self._report, self._emr = plan, report, aws.client("emr")
        self._staging = Staging(root, uuid4().hex)
        self._step_name = f"graphferry {self._staging.run}"
        self._cluster_id = self._step_id = ""
        self._log_root = f"{root}/logs/"
        self._interrupts = SimpleQueue[None]()

    def run(self) -> None:
        """Does the work in a thread of its own, and passes interrupts on to it.

        They then take effect only between two calls to AWS, so none can orphan a cluster.
        """
        with ThreadPoolExecutor(1) as pool:
            try:
                work = pool.submit(self._run)
                while not work.done():
                    try:
                        time.sleep(_WAKE_SECONDS)
                    except KeyboardInterrupt:
                        self._interrupts.put(None)
            finally:  # A signal handler of the host may raise something else.
                self._interrupts.put(None)
        work.result()

    def _run(self) -> None:
        with ExitStack() as stack:
            self._submit(stack)
            try:
                step = self._follow()
            except (KeyboardInterrupt, GraphferryError):
                self._stop_step()
                raise
            if not self._take_report(POLL_TRIES):
                raise GraphferryError(self._failure(step))

    def _submit(self, stack: ExitStack) -> None:
        plan, staging, script = self._plan, self._staging, self._plan.installer()
        fingerprint = software.fingerprint(script)
        staged = StagedJob(
            job=plan.job_text(),
            environment=plan.environment(),
            spark_settings=plan.spark_settings,
            spark_environment=plan.cluster.spark_env_properties,
        )
        live = self._with_retries(partial(clusters.live, plan.cluster.full_name), TRIES)
        if is_reused := bool(live) and not plan.cluster.forcerestart:
            self._reuse(live[0], fingerprint)
        else:
            actions = self._bootstrap_actions(script, f"software/{fingerprint}")
        for delete in (staging.delete_report, staging.delete_key, staging.delete_job):
            stack.callback(self._clean_up, delete)
        staging.send(staged)
        self._pause(0)
        if not is_reused:
            self._start([cluster["Id"] for cluster in live], actions, fingerprint)
        terminates = plan.cluster.terminateclusterafterexecution
        if terminates or (terminates is None and not is_reused):
            stack.callback(self._clean_up, self._end_cluster)
        self._pause(0)
        command = [software.PYTHON, "-m", "graphferry.migrations.engines.emr.node"]
        command += [staging.root, staging.run, self._emr.meta.region_name]
        step = {"Jar": "command-runner.jar", "Args": command}
        steps = [{"Name": self._step_name, "ActionOnFailure": "CONTINUE", "HadoopJarStep": step}]
        added = self._call("add_job_flow_steps", JobFlowId=self._cluster_id, Steps=steps)
        self._step_id = added["StepIds"][0]

    def _reuse(self, found: dict[str, Any], fingerprint: str) -> None:
        cluster_id = found["Id"]
        if clusters.fingerprint(found) != fingerprint:
            raise ConfigError(
                f"The live cluster {self._plan.cluster.full_name} ({cluster_id}) lacks this build "
                "of graphferry, or the job's drivers. End it, or set forcerestart."
            )
        self._cluster_id, self._log_root = cluster_id, found["LogUri"].replace("s3n:", "s3:")
        log.info("Reusing the EMR cluster %s.", cluster_id)

    def _bootstrap_actions(self, script: str, folder: str) -> list[dict[str, Any]]:
        """Gives the scripts that set a node up. The job's come first, as they may set up pip."""
        cluster, publish = self._plan.cluster, self._staging.publish
        actions: dict[str, tuple[str, ...]] = {}
        if path := cluster.bootstrap_action_file_path:
            actions["bootstrap_action_file_path"] = path, *cluster.bootstrap_action_arguments
        if text := cluster.bootstrapactionstring:
            name = f"software/{software.fingerprint(text)}/bootstrap.sh"
            actions["bootstrapactionstring"] = (publish(name, f"#!/bin/bash\n{text}\n".encode()),)
        actions["graphferry"] = (
            publish(f"{folder}/install.sh", script.encode()),
            publish(f"{folder}/{software.WHEEL}", software.wheel()),
        )
        return [
            {"Name": name, "ScriptBootstrapAction": {"Path": path, "Args": arguments}}
            for name, (path, *arguments) in actions.items()
        ]

    def _start(self, old: list[str], actions: list[dict[str, Any]], fingerprint: str) -> None:
        if old:
            self._call("terminate_job_flows", JobFlowIds=old)
        tags = self._plan.cluster.all_tags | {clusters.SOFTWARE_TAG: fingerprint}
        self._cluster_id = self._call(
            "run_job_flow",
            **self._plan.request,
            BootstrapActions=actions,
            LogUri=self._log_root,
            Tags=[{"Key": key, "Value": value} for key, value in tags.items()],
        )["JobFlowId"]
        log.info("Started the EMR cluster %s.", self._cluster_id)

    def _follow(self) -> dict[str, Any]:
        """Waits for the step, and gives its last status. EMR cancels it if the cluster ends."""
        said = ""
        while (status := self._step_status(POLL_TRIES))["State"] in _ACTIVE:
            if status["State"] != said:
                said = status["State"]
                log.info("The step %s is %s.", self._step_id, said.lower().replace("_", " "))
            self._pause(POLL_SECONDS)
        return status

    def _step_status(self, tries: int = TRIES) -> dict[str, Any]:
        step = self._call("describe_step", tries, ClusterId=self._cluster_id, StepId=self._step_id)
        return dict(step["Step"]["Status"])

    def _stop_step(self) -> None:
        """Cancels the step, and gives it a while to remove what it staged and to report."""
        log.warning("Stopping the step. Interrupt again to wait no longer.")
        self._clean_up(self._staging.delete_job)
        ids: dict[str, Any] = {"ClusterId": self._cluster_id, "StepIds": [self._step_id]}
        self._clean_up(partial(self._call, "cancel_steps", **ids))
        with suppress(KeyboardInterrupt, GraphferryError):
            if not self._step_status()["Timeline"].get("StartDateTime"):
                return
            for _ in range(STOP_POLLS):
                if self._take_report(TRIES):
                    return
                self._pause(STOP_SECONDS)
        self._report.notes.append("The step gave no report. Some rows may have been written.")

    def _take_report(self, tries: int) -> bool:
        if theirs := self._with_retries(self._staging.report, tries):
            self._report.migrations = theirs.migrations
            self._report.notes += theirs.notes
            self._report.is_outside_time_limits = theirs.is_outside_time_limits
            if theirs.status != "succeeded":
                self._report.error = theirs.error or "The job did not finish."
                self._report.notes.append(self._logs())
        return bool(theirs)

    def _failure(self, step: dict[str, Any]) -> str:
        cluster = self._call("describe_cluster", ClusterId=self._cluster_id)["Cluster"]["Status"]
        details = step.get("FailureDetails", {})
        told = [step] if cluster["State"] in clusters.LIVE else [cluster, step]
        reasons = [status.get("StateChangeReason", {}).get("Message") for status in told]
        reasons += [details.get("Reason"), details.get("Message")]
        reason = " ".join(f"{text.strip().rstrip('.')}." for text in reasons if text)
        has_started = step["Timeline"].get("StartDateTime")
        written = "Some rows may have been" if has_started else "No rows were"
        return (
            f"The step {self._step_id} ended as {step['State']}, with no report. "
            f"{reason or 'EMR gives no reason.'} {written} written. {self._logs()}"
        )

    def _logs(self) -> str:
        return f"Logs go to {self._log_root}{self._cluster_id}/, in steps/{self._step_id} and node."

    def _end_cluster(self) -> None:
        steps, cluster_id = [], self._cluster_id
        with suppress(GraphferryError, KeyboardInterrupt):
            steps = self._call("list_steps", ClusterId=cluster_id, StepStates=_ACTIVE[:2])["Steps"]
        if any(step["Name"] != self._step_name for step in steps):
            raise GraphferryError(f"The cluster {cluster_id} stays up for another run's step.")
        try:
            self._call("terminate_job_flows", JobFlowIds=[cluster_id])
        except (GraphferryError, KeyboardInterrupt) as error:
            raise GraphferryError(
                f"The cluster {cluster_id} stays up until its idle time-out. {error}"
            ) from None
        log.info("Ended the EMR cluster %s.", cluster_id)

    def _clean_up(self, action: Callable[[], object]) -> None:
        try:
            with suppress(aws.NotFoundError):
                action()
        except GraphferryError as error:
            self._report.notes.append(str(error))

    def _call(self, method: str, tries: int = TRIES, **arguments: Any) -> Any:
        call = aws.explaining_errors("EMR")(getattr(self._emr, method))
        return self._with_retries(partial(call, **arguments), tries)

    def _with_retries(self, call: Callable[[], T], tries: int) -> T:
        for _ in range(tries - 1):
            try:
                return call()
            except RetryableError as error:
                log.warning("%s Trying again.", error)
            self._pause(POLL_SECONDS)
        return call()

    def _pause(self, seconds: float) -> None:
        with suppress(Empty):
            self._interrupts.get(timeout=seconds)
            raise KeyboardInterrupt
