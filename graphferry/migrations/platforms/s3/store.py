"""Lists, reads, writes and deletes S3 objects."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from hashlib import md5
from typing import Any, BinaryIO, cast

from boto3.s3.transfer import TransferConfig
from botocore.exceptions import BotoCoreError, ClientError

from graph_core.errors import GraphferryError
from graphferry.migrations.credentials.s3 import place, s3_client
from graphferry.migrations.platforms.shared.files import block_io
from graphferry.migrations.platforms.shared.files.store import (
    FOLDER_MARKER,
    ChangedError,
    Entry,
    Filter,
    Store,
)

PARTS_AT_ONCE, KEYS_PER_DELETE = 3, 1000
COPY = TransferConfig(
    multipart_threshold=256 << 20,
    multipart_chunksize=128 << 20,
    max_concurrency=4,
    preferred_transfer_client="classic",
)


def status_of(error: ClientError) -> int:
    return int(error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0))


def _body(data: bytes) -> dict[str, Any]:
    digest = md5(data, usedforsecurity=False).digest()
    return {"Body": data, "ContentMD5": b64encode(digest).decode()}


@dataclass(frozen=True)
class S3Store(Store):
    """S3 as a store of files. A path is a bucket, a slash and a key."""

    AT_ONCE = 8

    key_id: str
    secret: str = field(repr=False)
    endpoint: str
    region: str
    settings: dict[str, str] = field(default_factory=dict)
    """The ACL and the encryption of every object that is written."""
    needs_acl: bool = False
    """Whether the ACL is required. If not, it is left out once S3 has rejected it."""

    @property
    def client(self) -> Any:
        return s3_client(self.key_id, self.secret, self.endpoint, self.region)

    def _write(self, request: Callable[[dict[str, str]], Any]) -> Any:
        """Sends a write request with the ACL, and again without it if that is forbidden.

        Another account's bucket may demand the ACL, while a login may lack s3:PutObjectAcl.
        """
        settings = dict(self.settings)
        try:
            return request(dict(settings))
        except ClientError as error:
            if self.needs_acl or status_of(error) != 403 or not settings.pop("ACL", None):
                raise
        done = request(settings)
        self.settings.pop("ACL", None)
        return done

    def find(self, path: str) -> Entry | None:
        if not place(path)["Key"]:
            return None
        try:
            found = self.client.head_object(**place(path))
        except ClientError as error:
            # A policy that is limited to a prefix answers 403 for a key that does not exist.
            if status_of(error) in (403, 404):
                return None
            raise
        return Entry(path, found["ContentLength"], found["LastModified"].timestamp(), found["ETag"])

    def objects(self, folder: str, start: str = "") -> Iterator[Entry]:
        """Lists all objects under a prefix, including the empty ones that mark folders."""
        bucket, key = place(folder).values()
        pages = self.client.get_paginator("list_objects_v2")
        for page in pages.paginate(Bucket=bucket, Prefix=f"{key}/{start}" if key else start):
            for item in page.get("Contents", ()):
                path, modified = f"{bucket}/{item['Key']}", item["LastModified"].timestamp()
                is_folder = not item["Size"] and path.endswith(("/", FOLDER_MARKER))
                yield Entry(path, item["Size"], modified, item["ETag"], is_folder)

    def walk(self, folder: str, start: str = "", enters: Filter | None = None) -> Iterator[Entry]:
        return (entry for entry in self.objects(folder, start) if not entry.is_folder)

    @contextmanager
    def open(self, entry: Entry) -> Iterator[BinaryIO]:
        def fetch(offset: int, length: int) -> bytes:
            span = f"bytes={offset}-{offset + length - 1}"
            try:
                found = self.client.get_object(**place(entry.path), Range=span, IfMatch=entry.stamp)
            except ClientError as error:
                if status_of(error) in (404, 412, 416):
                    raise ChangedError(entry) from None
                raise
            return bytes(found["Body"].read())

        with block_io.download(entry.size, fetch) as file:
            yield file

    @contextmanager
    def create(self, path: str) -> Iterator[BinaryIO]:
        client, target = self.client, place(path)
        parts: list[Future[Any]] = []

        def send(data: bytes) -> None:
            if not parts:
                started = self._write(lambda more: client.create_multipart_upload(**target, **more))
                target["UploadId"] = started["UploadId"]
            if len(parts) >= PARTS_AT_ONCE:
                parts[-PARTS_AT_ONCE].result()
            part = target | _body(data) | {"PartNumber": len(parts) + 1}
            parts.append(pool.submit(client.upload_part, **part))

        try:
            with ThreadPoolExecutor(PARTS_AT_ONCE) as pool, block_io.Upload(send) as upload:
                yield cast(BinaryIO, upload)
                if not parts:
                    body = _body(bytes(upload.rest))
                    self._write(lambda more: client.put_object(**target, **more, **body))
                    return
                send(bytes(upload.rest))
            sent = [{"PartNumber": n, "ETag": p.result()["ETag"]} for n, p in enumerate(parts, 1)]
            client.complete_multipart_upload(**target, MultipartUpload={"Parts": sent})
        except BaseException:
            if "UploadId" in target:
                with suppress(BotoCoreError, ClientError):
                    client.abort_multipart_upload(**target)
            raise

    def publish(self, staged: str, path: str) -> None:
        # It goes in parts if it is large, since one request copies at most 5 GB.
        copy = partial(self.client.copy, place(staged), *place(path).values(), Config=COPY)
        try:
            self._write(copy)
        except ClientError as error:
            if status_of(error) == 404 and not self.find(staged):
                raise FileNotFoundError(f"{staged} has gone") from None
            raise

    def remove(self, paths: Iterable[str]) -> None:
        by_bucket = defaultdict(list)
        for bucket, key in (place(path).values() for path in paths):
            by_bucket[bucket].append({"Key": key})
        for bucket, keys in by_bucket.items():
            for start in range(0, len(keys), KEYS_PER_DELETE):
                batch = {"Objects": keys[start : start + KEYS_PER_DELETE], "Quiet": True}
                reply = self.client.delete_objects(Bucket=bucket, Delete=batch)
                for kept in reply.get("Errors", ()):
                    if kept["Code"] != "NoSuchKey":
                        raise GraphferryError(f"Cannot delete {kept['Key']}: {kept['Code']}.")

    def is_protected(self, folder: str) -> bool:
        return not place(folder)["Key"]
