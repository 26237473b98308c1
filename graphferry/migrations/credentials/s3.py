"""Clients and paths for S3, which both the `s3` platform and a job's included files use."""

import re
from functools import lru_cache
from typing import Any

import boto3
from botocore.config import Config

_CONFIG = Config(
    connect_timeout=10,
    read_timeout=120,
    retries={"mode": "standard"},
    max_pool_connections=32,
    # Many servers besides Amazon's lack the newer checksums. Uploads carry an MD5 instead.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)


@lru_cache(maxsize=16)
def s3_client(key_id: str, secret: str, endpoint: str, region: str) -> Any:
    session = boto3.Session(key_id or None, secret or None, region_name=region or None)
    return session.client("s3", endpoint_url=endpoint or None, config=_CONFIG)


def check_keys(key_id: str, secret: str) -> None:
    if bool(secret) != bool(key_id):
        raise ValueError("give both awsaccesskeyid and awssecretaccesskey, or neither")


def plain_path(given: str) -> str:
    """A bucket and a key, with no scheme and no spare slash."""
    path = re.sub(r"(?i)^s3[an]?://", "", given.strip())
    if scheme := re.match(r"\w+://", path):
        raise ValueError(f"{scheme[0]} is not supported. Write bucket/folder or s3://bucket/folder")
    if not (names := [name for name in path.split("/") if name]) or {".", ".."} & set(names):
        raise ValueError("expected bucket/folder, with no . or .. in it")
    return "/".join(names)


def place(path: str) -> dict[str, str]:
    bucket, _, key = path.partition("/")
    return {"Bucket": bucket, "Key": key}
