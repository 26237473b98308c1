"""EMR on moto, with a staging folder."""

import pytest
from moto.emr.models import emr_backends

from graphferry.migrations.engines.emr import launch
from graphferry.migrations.engines.emr.staging import Staging
from graphferry.migrations.reports.model import MigrationReport, MigrationResult
from tests.support.aws import REGION, reply

ROOT = "s3://staging/team"
DONE = MigrationReport(
    status="succeeded",
    migrations=[MigrationResult(sources=["a"], destination="b", status="succeeded", rows=7)],
)


class Emr:
    """moto's steps never run, so `work` stands for ours. It is called when the step is polled."""

    def __init__(self, aws):
        self.aws, self.s3, self.work = aws, aws.client("s3"), self.finish
        self.s3.create_bucket(Bucket="staging")
        aws.before["DescribeStep"] = lambda _: self.work()
        aws.before["CancelSteps"] = lambda _: reply()

    @property
    def clusters(self):
        return list(emr_backends["123456789012"][REGION].clusters.values())

    @property
    def states(self):
        return [cluster.state for cluster in self.clusters]

    @property
    def step(self):
        return self.clusters[-1].steps[-1]

    @property
    def staging(self):
        return Staging(*self.step.args[3:])

    def finish(self, report=DONE, state="COMPLETED"):
        self.sealed = self.staging.sealed_job()
        self.parcel = self.staging.unseal(self.sealed)
        if report:
            self.staging.send_report(report.to_json())
        self.step.state = state

    def read(self, url):
        key = url.removeprefix("s3://staging/")
        return self.s3.get_object(Bucket="staging", Key=key)["Body"].read()

    @property
    def leftovers(self):
        objects = self.s3.list_objects_v2(Bucket="staging", Prefix="team/runs").get("Contents", [])
        keys = self.aws.client("secretsmanager").list_secrets()["SecretList"]
        return objects + [key for key in keys if key["Name"].startswith("graphferry/")]


@pytest.fixture
def emr(aws, monkeypatch):
    monkeypatch.setenv(launch.STAGING_VARIABLE, f"{ROOT}/")
    monkeypatch.setattr(launch, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(launch, "STOP_SECONDS", 0)
    return Emr(aws)
