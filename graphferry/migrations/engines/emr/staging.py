"""Passes a job to its EMR step, and the report back, through a folder in S3.

The job is encrypted with a key that Secrets Manager holds. So its passwords and variables need not
be taken out, and a copy that a versioned bucket keeps is of no use once the key is gone.
"""

import msgspec
from cryptography.fernet import Fernet

from graphferry.migrations.credentials import aws
from graphferry.migrations.reports.model import MigrationReport


class StagedJob(msgspec.Struct, kw_only=True):
    """The job, with the variables and Spark settings that the step needs."""

    job: str
    environment: dict[str, str]
    spark_settings: dict[str, str]
    spark_environment: dict[str, str]


class Staging:
    """One run's objects in S3, and its key in Secrets Manager."""

    def __init__(self, root: str, run: str, region: str = "") -> None:
        self.root, self.run = root, run
        self._bucket, _, prefix = root.removeprefix("s3://").partition("/")
        self._prefix = prefix and f"{prefix}/"
        self._job, self._report = (f"{self._prefix}runs/{run}/{name}" for name in ("job", "report"))
        self._key = f"graphferry/runs/{run}"
        self._s3, self._keys = aws.client("s3", region), aws.client("secretsmanager", region)

    def publish(self, name: str, data: bytes) -> str:
        """Uploads software, and gives its URL. It stays, for nodes that join the cluster later."""
        self._put(self._prefix + name, data)
        return f"{self.root}/{name}"

    def send(self, staged: StagedJob) -> None:
        key = Fernet.generate_key()
        self._put(self._job, Fernet(key).encrypt(msgspec.json.encode(staged)))
        with aws.explaining_errors(f"Cannot create the run's key, {self._key}, in Secrets Manager"):
            self._keys.create_secret(Name=self._key, SecretString=key.decode())

    def sealed_job(self) -> bytes:
        return self._get(self._job)

    def unseal(self, sealed: bytes) -> StagedJob:
        failure = f"The instance profile cannot read {self._key} in Secrets Manager"
        with aws.explaining_errors(failure):
            key = self._keys.get_secret_value(SecretId=self._key)["SecretString"]
        return msgspec.json.decode(Fernet(key).decrypt(sealed), type=StagedJob)

    def send_report(self, report: bytes) -> None:
        self._put(self._report, report)

    def report(self) -> MigrationReport | None:
        try:
            return MigrationReport.from_json(self._get(self._report))
        except aws.NotFoundError:
            return None

    def delete_job(self) -> None:
        """Deletes the job, which also tells a running step to stop."""
        self._delete(self._job)

    def delete_report(self) -> None:
        self._delete(self._report)

    def delete_key(self) -> None:
        with aws.explaining_errors(f"Cannot delete {self._key} from Secrets Manager"):
            self._keys.delete_secret(SecretId=self._key, ForceDeleteWithoutRecovery=True)

    def _put(self, key: str, data: bytes) -> None:
        with aws.explaining_errors(f"Cannot write s3://{self._bucket}/{key}"):
            self._s3.put_object(Bucket=self._bucket, Key=key, Body=data)

    def _get(self, key: str) -> bytes:
        with aws.explaining_errors(f"Cannot read s3://{self._bucket}/{key}"):
            return bytes(self._s3.get_object(Bucket=self._bucket, Key=key)["Body"].read())

    def _delete(self, key: str) -> None:
        with aws.explaining_errors(f"Cannot delete s3://{self._bucket}/{key}"):
            self._s3.delete_object(Bucket=self._bucket, Key=key)
