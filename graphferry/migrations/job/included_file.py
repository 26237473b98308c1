"""A job or a query that is kept in a file of its own, here or in S3."""

from importlib import import_module
from typing import Self

from pydantic import model_validator

from graph_core import extras
from graph_core.config import files
from graph_core.config.base import BaseUrl
from graphferry.migrations.job.base_model import JobSection, Password


class TextFile(JobSection):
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
        data = import_module("graphferry.migrations.platforms.s3").read_small(self)
        return files.decode(data, self.s3path)

    def __str__(self) -> str:
        return self.path or self.s3path
