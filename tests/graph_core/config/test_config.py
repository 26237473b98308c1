import pytest

from destination_graph.config import DestinationConfig
from graph_core.errors import ConfigError
from source_graphql.config import SourceConfig

ENDPOINT = {"api_url": "http://127.0.0.1:1/", "api_key": "a-secret-key", "graph": "g"}


def test_every_key_of_faross_source_is_accepted():
    given = {
        "graphql_api": "v2",
        "models_filter": ["vcs_User"],
        "page_size": 0,
        "result_model": "Flat",
        "adapt_v1_query": False,
        "bucket_id": 2,
        "bucket_total": 3,
        "compress_state": False,
        "backfill": True,
        "check_connection": False,
        "debug": True,
    }
    config = SourceConfig.parse(ENDPOINT | given | {"query": None, "legacy_v1_schema": None})
    assert config.model_dump(include=set(given)) == given
    assert config.api_url == "http://127.0.0.1:1"


def test_every_key_of_faross_destination_is_accepted():
    edition = ENDPOINT | {
        "edition": "cloud",
        "graphql_api": "v2",
        "expiration": "5 seconds",
        "cloud_graphql_upsert_batch_size": 10000,
        "cloud_graphql_batch_size": 100,
        "check_connection": True,
        "proxy_url": "http://127.0.0.1:2",
        "tenant_id": "acme",
    }
    given = {
        "origin": "o",
        "accept_input_records_origin": True,
        "redact_custom_regex": ["x"],
        "redact_custom_replace": "y",
        "jsonata_expression": "data",
        "jsonata_mode": "OVERRIDE",
        "jsonata_destination_models": ["*"],
        "invalid_record_strategy": "SKIP",
        "dry_run": True,
        "log_records": False,
        "reset_page_size": 5,
        "fail_on_source_error": False,
        "skip_source_success_check": True,
        "faros_source_id": "s",
    }
    maps = {
        "replace_origin_map": "{}",
        "exclude_fields_map": {},
        "redact_fields_map": '{"M":["f"]}',
    }
    config = DestinationConfig.parse({"edition_configs": edition} | given | maps)
    assert config.model_dump(include=set(given)) == given
    assert config.redact_fields_map == {"M": ["f"]}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"api_key": None}, "api_key is required"),
        ({"api_key": "a-secret\nkey"}, "api_key: expected one line"),
        ({"api_url": "https://me:a-secret@127.0.0.1"}, "no user, password or query"),
        ({"api_url": "127.0.0.1"}, "starts with https://"),
        ({"api_url": "http://127.0.0.1:99999"}, "host or port is invalid"),
        ({"proxy_url": "http://me:a-secret#1@127.0.0.1:1"}, "proxy_url: .*%23"),
        ({"proxy_url": "http://me:12/a-secret@127.0.0.1:1"}, "proxy_url: .*%2F"),
        ({"proxy_url": "http://me:[a-secret]@127.0.0.1:1"}, "proxy_url: .*%5B"),
        ({"proxy_url": "me:a-secret@127.0.0.1:1"}, "proxy_url: .*starts with https://"),
        ({"apikey": "a-secret"}, r"no key apikey\. Did you mean api_key\?"),
        ({"page_size": -1}, "page_size: input should be greater than or equal to 0"),
    ],
)
def test_an_error_names_the_key_and_quotes_no_value(given, message):
    with pytest.raises(ConfigError, match=message) as raised:
        SourceConfig.parse(ENDPOINT | given)
    assert "a-secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (ENDPOINT, r"no key api_url\. Did you mean edition_configs\.api_url\?"),
        ({"edition_configs": "g"}, "edition_configs: expected a JSON object"),
        (None, "Destination config: expected a JSON object"),
    ],
)
def test_a_config_of_the_wrong_shape_is_told_the_right_one(given, message):
    with pytest.raises(ConfigError, match=message):
        DestinationConfig.parse(given)
