"""Makes clients for Secrets Manager, EMR and S3 with the credentials that boto3 finds."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any

import boto3
from botocore import exceptions
from botocore.config import Config

from graph_core.errors import ConfigError, GraphferryError
from graphferry.migrations.platform_api import RetryableError

_CONFIG = Config(connect_timeout=10, read_timeout=60, retries={"mode": "standard"})
_THROTTLED = ("Throttl", "RequestLimitExceeded", "TooManyRequests", "InternalServer")
_lock = Lock()  # A session is not safe to share among threads, though its clients are.


class NotFoundError(GraphferryError):
    """There is no such object or secret."""


@cache
def session() -> Any:
    return boto3.Session()


def client(service: str, region: str = "") -> Any:
    with explaining_errors(f"Cannot use AWS {service}"), _lock:
        name = region or os.environ.get("AWS_REGION") or None
        return session().client(service, region_name=name, config=_CONFIG)


@contextmanager
def explaining_errors(failure: str) -> Iterator[None]:
    """Turns the SDK's errors into ours. `failure` starts the sentence."""
    try:
        yield
    except exceptions.NoRegionError:
        raise ConfigError(f"{failure}: there is no region. Set AWS_REGION.") from None
    except exceptions.NoCredentialsError:
        raise ConfigError(
            f"{failure}: there are no AWS credentials. "
            "Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        ) from None
    except (exceptions.BotoCoreError, exceptions.ClientError) as error:
        raise _kind(error)(f"{failure}: {str(error).rstrip('.')}.") from None


def _kind(error: Any) -> type[GraphferryError]:
    if not isinstance(error, exceptions.ClientError):
        is_lost = isinstance(error, exceptions.ConnectionError | exceptions.HTTPClientError)
        return RetryableError if is_lost else GraphferryError
    code, status = error.response["Error"].get("Code", ""), error.response["ResponseMetadata"]
    if code.startswith(_THROTTLED) or status["HTTPStatusCode"] >= 500:
        return RetryableError
    is_absent = code in ("404", "NoSuchKey", "ResourceNotFoundException")
    return NotFoundError if is_absent else GraphferryError
