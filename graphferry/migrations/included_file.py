"""Reads a job or a query that is kept in a file of its own, here or in S3."""

from typing import Self

from pydantic import model_validator

from graph_core import extras
from graph_core.config import files
from graph_core.config.base import BaseUrl
from graph_core.errors import ConfigError
from graphferry.migrations.syntax.section import JobSection, Password


class IncludedFile(JobSection):
    """A text file that the job refers to: give `path` or `s3path`."""

    path: str = ""
    s3path: str = ""
    awsaccesskeyid: str = ""
    awssecretaccesskey: Password | None = None
    s3_service_endpoint: BaseUrl | None = None
    s3region: str = ""

    @model_validator(mode="after")
    def _is_in_one_place(self) -> Self:
        if bool(self.path) == bool(self.s3path):
            raise ValueError("give either path or s3path")
        return self

    def read(self) -> str:
        if self.path:
            return files.read_text(self.path)
        extras.require("s3", "boto3", purpose="An s3path")
        from graphferry.migrations.credentials import aws, s3

        secret = self.awssecretaccesskey.get_secret_value() if self.awssecretaccesskey else ""
        endpoint = self.s3_service_endpoint or ""
        try:
            s3.check_keys(self.awsaccesskeyid, secret)
            with aws.explaining_errors(f"Cannot read {self}"):
                client = s3.s3_client(self.awsaccesskeyid, secret, endpoint, self.s3region)
                with client.get_object(**s3.place(s3.plain_path(self.s3path)))["Body"] as body:
                    data = body.read(files.MAX_FILE_BYTES + 1)
        except ValueError as error:
            raise ConfigError(f"Cannot read {self}: {error}.") from None
        return files.decode(data, self.s3path)

    def __str__(self) -> str:
        return self.path or self.s3path
