"""The settings of the S3 source and destination."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal, Self

from botocore import exceptions
from pydantic import BeforeValidator, model_validator

from graph_core.config.base import BaseUrl
from graphferry.migrations.credentials.s3 import check_keys
from graphferry.migrations.platforms.s3.commands import Command, S3Path
from graphferry.migrations.platforms.s3.store import S3Store, status_of
from graphferry.migrations.platforms.shared.files.base import FileDestination, Files, FileSource
from graphferry.migrations.syntax.section import Password, any_case

_LOST = exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError


def _with_scheme(given: object) -> object:
    return f"https://{given}" if isinstance(given, str) and "://" not in given else given


class S3(Files):
    """A path in S3, with its credentials, encryption and commands."""

    s3path: S3Path
    """bucket/folder, bucket/file or, to read, a pattern. It may start with s3:// or s3a://."""
    awsaccesskeyid: str = ""
    """The access key. Without it, credentials are found as the AWS command line finds them."""
    awssecretaccesskey: Password | None = None
    s3_service_endpoint: Annotated[BaseUrl, BeforeValidator(_with_scheme)] | None = None
    """The address of a server other than Amazon's."""
    s3region: str = ""
    fileprefix: Annotated[str, any_case("s3://", "s3a://", "s3n://")] = "s3://"
    """s3://, s3a:// or s3n://, which all mean the same."""
    enable_s3_bucket_owner_full_control: bool | None = None
    """Write objects with the ACL bucket-owner-full-control. By default, where the login may."""
    enable_server_side_encryption: bool = False
    """Have S3 encrypt objects with its own keys (AES256)."""
    is_kms_enabled: bool = False
    """Have S3 encrypt objects with a KMS key."""
    kms_key_arn: str = ""
    """The KMS key, if it is not the account's default. It implies is_kms_enabled."""
    pre_migrate_commands: tuple[Command, ...] = ()
    pre_migrate_command: Command | None = None
    post_migrate_commands: tuple[Command, ...] = ()
    post_migrate_command: Command | None = None

    @model_validator(mode="after")
    def _has_whole_credentials(self) -> Self:
        check_keys(self.awsaccesskeyid, self._secret)
        return self

    @property
    def _secret(self) -> str:
        return self.awssecretaccesskey.get_secret_value() if self.awssecretaccesskey else ""

    @property
    def store(self) -> S3Store:
        settings = {}
        if self.enable_s3_bucket_owner_full_control is not False:
            settings["ACL"] = "bucket-owner-full-control"
        if self.is_kms_enabled or self.kms_key_arn:
            settings["ServerSideEncryption"] = "aws:kms"
        elif self.enable_server_side_encryption:
            settings["ServerSideEncryption"] = "AES256"
        if self.kms_key_arn:
            settings["SSEKMSKeyId"] = self.kms_key_arn
        needs_acl = self.enable_s3_bucket_owner_full_control is True
        account = self.awsaccesskeyid, self._secret, self.s3_service_endpoint or "", self.s3region
        return S3Store(*account, settings, needs_acl)

    @property
    def root(self) -> str:
        return self.s3path

    @property
    def server(self) -> str:
        """The endpoint. It is empty for Amazon's, which all lead to the same buckets."""
        endpoint = self.s3_service_endpoint or ""
        return "" if endpoint.endswith(".amazonaws.com") else endpoint

    @property
    def location(self) -> str:
        return f"{self.server}/{self.root}".lstrip("/")

    def commands(self, stage: Literal["pre", "post"]) -> list[Callable[[], None]]:
        listed, last = (getattr(self, f"{stage}_migrate_command{s}") for s in ("s", ""))
        return [partial(command.run, self.store) for command in (*listed, last) if command]

    def is_retryable(self, error: Exception) -> bool:
        if isinstance(error, exceptions.ClientError):
            return status_of(error) in (408, 429, 500, 502, 503, 504)
        is_lost = isinstance(error, _LOST) and not isinstance(error, exceptions.SSLError)
        return is_lost or super().is_retryable(error)

    def explain(self, error: Exception) -> str:
        if isinstance(error, exceptions.NoCredentialsError):
            return (
                "There are no AWS credentials. Give awsaccesskeyid and awssecretaccesskey, "
                "or set AWS_PROFILE."
            )
        return super().explain(error)


class S3Source(S3, FileSource):
    """Files in Amazon S3, or in an S3-compatible server."""


class S3Destination(S3, FileDestination):
    """A file or a folder in Amazon S3, or in an S3-compatible server."""
