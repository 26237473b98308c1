import io
import json
import re
from concurrent.futures import ThreadPoolExecutor
from random import Random

import boto3
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from boto3.s3.transfer import TransferConfig
from botocore.awsrequest import AWSResponse
from moto import mock_aws

from graph_core.config import files
from graph_core.errors import ConfigError, GraphferryError
from graphferry.migrations.included_file import IncludedFile
from graphferry.migrations.platform_api import MissingError, RetryableError
from graphferry.migrations.platforms.s3 import store as s3_store
from graphferry.migrations.platforms.shared.files import block_io
from graphferry.migrations.rows import scan_of
from tests.support.migrations import end, memory, migrate, table_of
from tests.support.s3_server import BUCKET, KMS_KEY, SECRET, s3  # noqa: F401
from tests.support.servers import free_port

# ruff: noqa: F811
pytestmark = pytest.mark.outside

ROWS = [{"id": 1}, {"id": 2}]


def fill(s3, folder, *names):
    for number, name in enumerate(names, 1):
        s3.put(f"{folder}/{name}", b"" if name.endswith("/") else json.dumps({"id": number}))


def command(keys, **given):
    (run,) = end("source", keys | {"pre_migrate_command": given}).commands("pre")
    run()


def copy(keys, source, destination, **given):
    paths = {"sources3path": source, "destinations3path": destination}
    command(
        keys, operation="copy", **{k: f"{keys['s3path']}/{v}" for k, v in paths.items()}, **given
    )


def test_a_folder_is_not_a_prefix_of_its_neighbour(s3):
    keys = s3.folder("json")
    fill(s3, top := keys["s3path"], "data/a.json", "data2/a.json", "data.json", "data/k=1/")
    data = keys | {"s3path": f"s3a://{top}/data/"}
    assert table_of(data)["id"].to_pylist() == [1]
    assert table_of(keys | {"s3path": f"{top}/data?/*.json"})["id"].to_pylist() == [2]
    assert table_of(keys | {"s3path": f"{top}/data.json"})["id"].to_pylist() == [3]
    with pytest.raises(MissingError):
        scan_of(end("source", keys | {"s3path": f"{top}/dat"}))
    migrate(memory(ROWS), data | {"savemode": "Overwrite"})
    command(keys, operation="delete", s3path=f"s3://{top}/data")
    assert s3.names(top) == ["data.json", "data2/a.json"]


def test_a_large_file_goes_up_is_copied_and_comes_down_in_parts(s3, monkeypatch):
    monkeypatch.setattr(block_io, "BLOCK_BYTES", 5 << 20)
    monkeypatch.setattr(s3_store, "COPY", TransferConfig(5 << 20, 2, 5 << 20))
    random, keys = Random(1), s3.folder(enable_server_side_encryption="true")
    table = pa.table({"id": range(60), "data": [random.randbytes(100_000) for _ in range(60)]})
    migrate(memory(table), keys)
    found = s3.get(f"{keys['s3path']}/{s3.names(keys['s3path'])[1]}")
    assert (found["ETag"][-3:], found["ServerSideEncryption"]) == ('-2"', "AES256")
    assert pq.read_table(io.BytesIO(found["Body"].read())) == table == table_of(keys)


def test_an_upload_that_fails_is_aborted(s3, monkeypatch):
    monkeypatch.setattr(block_io, "BLOCK_BYTES", 10)
    path = (source := end("source", s3.folder())).root

    def uploads():
        return s3.client.list_multipart_uploads(Bucket=BUCKET, Prefix=path.split("/")[1])

    def fail_midway():
        with source.store.create(path) as out:
            out.write(b"x" * 15)
            raise LookupError(len(uploads()["Uploads"]))

    with pytest.raises(LookupError, match="1"):
        fail_midway()
    assert "Uploads" not in uploads()


def test_the_kms_key_is_the_one_given(s3):
    migrate(memory(ROWS), keys := s3.folder(is_kms_enabled=True, kms_key_arn=KMS_KEY))
    for name in s3.names(keys["s3path"]):
        found = s3.get(f"{keys['s3path']}/{name}")
        assert found["ServerSideEncryption"] == "aws:kms"
        assert found["SSEKMSKeyId"].endswith(KMS_KEY)
    assert table_of(keys).to_pylist() == ROWS


@pytest.fixture
def mocked(monkeypatch):
    """Moto, for ACLs, which MinIO ignores, and for more objects than it stores quickly."""
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    url = f"http://127.0.0.1:{free_port()}"
    monkeypatch.setenv("MOTO_S3_CUSTOM_ENDPOINTS", url)
    with mock_aws():
        client = boto3.Session("id", "secret", None, "us-east-1").client("s3", endpoint_url=url)
        client.create_bucket(Bucket="bkt")
        keys = {"platform": "s3", "s3path": "bkt/x", "fileformat": "json", "s3region": "us-east-1"}
        keys |= {"awsaccesskeyid": "id", "awssecretaccesskey": "secret", "s3_service_endpoint": url}
        yield client, keys


@pytest.mark.parametrize("is_given", [None, True, False])
def test_the_buckets_owner_gets_full_control_unless_told_not_to(mocked, is_given):
    keys, acls = mocked[1] | {"enable_s3_bucket_owner_full_control": is_given}, set()
    events = end("source", keys).store.client.meta.events
    for operation in ("PutObject", "CopyObject"):
        events.register(
            f"before-call.s3.{operation}",
            lambda params, **_: acls.add(params["headers"].get("x-amz-acl")),
        )
    migrate(memory(ROWS), keys)
    assert acls == {None if is_given is False else "bucket-owner-full-control"}


def test_a_login_needs_only_to_list_get_put_and_delete(mocked, monkeypatch):
    """Amazon's reference for PutObject says that a request with an ACL needs s3:PutObjectAcl."""

    def deny(model, params, **_):
        if "x-amz-acl" in params["headers"] or re.search("Acl|Tagging|Bucket", model.name):
            error = {"Error": {"Code": "AccessDenied"}, "ResponseMetadata": {"HTTPStatusCode": 403}}
            return AWSResponse("", 403, {}, None), error
        return None

    keys = mocked[1] | {"savemode": "Overwrite"}
    end("source", mocked[1]).store.client.meta.events.register("before-call.s3", deny)
    for _ in range(2):
        migrate(memory(ROWS), keys, verifymigration=True)
    assert table_of(mocked[1]).to_pylist() == ROWS

    monkeypatch.setattr(s3_store, "COPY", TransferConfig(multipart_threshold=1))
    with end("destination", keys).store.create("bkt/staged") as file:
        file.write(bytes(block_io.BLOCK_BYTES + 1))
    end("destination", keys).store.publish("bkt/staged", "bkt/large")
    assert mocked[0].head_object(Bucket="bkt", Key="large")["ContentLength"] > block_io.BLOCK_BYTES

    insisting = keys | {"enable_s3_bucket_owner_full_control": True}
    assert "AccessDenied" in migrate(memory(ROWS), insisting, fails=True).error


def test_listing_and_deleting_cover_every_page(mocked):
    client, keys = mocked
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda n: client.put_object(Bucket="bkt", Key=f"x/{n}.json"), range(1003)))
    assert len(scan_of(end("source", keys | {"schema": "id INT"})).partitions) == 1003
    command(keys, operation="delete", s3path="bkt/x")
    assert client.list_objects_v2(Bucket="bkt")["KeyCount"] == 0


def test_commands_run_in_order_and_a_copy_keeps_folders(s3):
    top = (keys := s3.folder("json"))["s3path"]
    fill(s3, top, "stage/old.json", "live/k=10/a.json", "live/k=1/x=2/a.json")
    move = {"operation": "Copy", "sources3path": f"{top}/stage", "destinations3path": f"{top}/live"}
    destination = keys | {"s3path": f"{top}/stage", "groupbyfields": "k,x"}
    destination["pre_migrate_commands"] = [{"operation": "delete", "s3path": f"{top}/stage"}]
    destination["post_migrate_command"] = move | dict.fromkeys(
        ("overwrite", "removesource", "partitioned"), "true"
    )
    migrate(memory([{"id": 9, "k": 1, "x": 1}]), destination)
    found = [name.split("-")[0] for name in s3.names(top)]
    assert found == ["live/_SUCCESS", "live/k=1/x=1/part", "live/k=10/a.json"]


def test_a_copy_replaces_objects_only_with_overwrite(s3):
    top = (keys := s3.folder("json"))["s3path"]
    fill(s3, top, "a/0.json", "a/1.json", "b/1.json", "b/2.json")
    with pytest.raises(GraphferryError, match=r"b/1\.json, and overwrite is false"):
        copy(keys, "a", "b", removesource=True)
    assert len(s3.names(top)) == 4
    copy(keys, "a", "b", overwrite=True)
    copy(keys, "a/0.json", "c", removesource=True)
    assert s3.names(top) == ["a/1.json", "b/0.json", "b/1.json", "b/2.json", "c/0.json"]
    assert json.load(s3.get(f"{top}/b/1.json")["Body"]) == {"id": 2}


def test_a_command_that_would_wipe_data_by_mistake_is_refused(s3):
    top = (keys := s3.folder("json"))["s3path"]
    fill(s3, top, "a/a/1.json", "a/b/1.json")
    harsh = {"overwrite": True, "removesource": True, "partitioned": True}
    for source, destination in [("a", "a/"), ("a", "a/c"), ("a", ""), ("a/b/1.json", "a/b")]:
        with pytest.raises(GraphferryError, match="onto itself"):
            copy(keys, source, destination, **harsh)
    with pytest.raises(GraphferryError, match="nothing at"):
        copy(keys, "none", "a", **harsh)
    assert s3.names(top) == ["a/a/1.json", "a/b/1.json"]


def test_a_whole_bucket_is_never_emptied(mocked):
    client, keys = mocked
    client.put_object(Bucket="bkt", Key="a.json")
    with pytest.raises(GraphferryError, match="whole bucket"):
        command(keys, operation="delete", s3path="bkt/")
    destination = keys | {"s3path": "bkt", "savemode": "Overwrite"}
    assert "does not empty" in migrate(memory(ROWS), destination, fails=True).error
    assert client.list_objects_v2(Bucket="bkt")["KeyCount"] == 1


def test_errors_name_their_cause_and_no_secret(s3):
    wrong = s3.folder(awssecretaccesskey=f"{SECRET}-wrong")
    error = migrate(memory(ROWS), wrong, fails=True).error
    assert "SignatureDoesNotMatch" in error
    assert SECRET not in error
    assert "NoSuchBucket" in migrate(s3.folder(s3path="absent/x"), wrong, fails=True).error
    with pytest.raises(ConfigError, match="give both"):
        migrate(memory(ROWS), s3.folder(awsaccesskeyid=""))


def test_a_server_that_is_down_is_worth_another_attempt(s3, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    with pytest.raises(RetryableError):
        scan_of(end("source", s3.folder(s3_service_endpoint=f"http://127.0.0.1:{free_port()}")))


def test_a_job_or_a_query_can_be_kept_there(s3, monkeypatch):
    s3.put(path := s3.folder()["s3path"], "\ufeffselect 'é'".encode())
    file = IncludedFile.model_validate(s3.access | {"s3path": f"s3://{path}"})
    assert file.read() == "select 'é'"
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 5)
    with pytest.raises(ConfigError, match="over the limit"):
        file.read()
    with pytest.raises(GraphferryError, match=r"Cannot read .*NoSuchKey"):
        file.model_copy(update={"s3path": f"{path}2"}).read()
