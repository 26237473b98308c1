"""The `sparkoptions` of a Kafka source or destination."""

import re
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field

from graph_core import secrets
from graphferry.migrations.credentials.tls import StorePath
from graphferry.migrations.syntax.section import JsonText, Options, Password, Positive


def jaas_login(config: str) -> dict[str, str]:
    """Extracts the username and password of a JAAS config, as librdkafka's settings."""
    setting = r"""\b(username|password)\s*=\s*(?:(["'])((?:\\.|(?!\2).)*)\2|([^\s;]+))"""
    found = re.findall(setting, config)
    return {f"sasl.{name}": re.sub(r"\\(.)", r"\1", text or bare) for name, _, text, bare in found}


def _with_password_hidden(config: Any) -> Any:
    secrets.hide(jaas_login(config.get_secret_value()).get("sasl.password", ""))
    return config


def _is_on(flag: bool) -> bool:
    if not flag:
        raise ValueError("lost messages are always an error. Set startingOffsets to earliest")
    return flag


class KafkaOptions(Options):
    """The options of Spark's Kafka connector."""

    IGNORES_CASE = True
    IGNORED = frozenset(
        {"minPartitions", "maxOffsetsPerTrigger", "checkpointLocation", "max.poll.records"}
        | {"session.timeout.ms", "basic.auth.credentials.source", "fetchOffset.numRetries"}
        | {f"kafka.{name}" for name in ("acks", "batch.size", "enable.idempotence", "linger.ms")}
        | {f"kafka.{name}" for name in ("max.poll.records", "retries", "session.timeout.ms")}
        | {"kafka.ssl.truststore.type", "kafka.ssl.keystore.type"}
    )
    ALIASES: ClassVar = {"schema.registry.basic.auth.user.info": "basic.auth.user.info"}
    REFUSED: ClassVar = dict.fromkeys(
        ("subscribe", "subscribePattern", "assign"), "give topic, and a source for each topic"
    )

    start: JsonText = Field("earliest", alias="startingOffsets")
    """`earliest`, or offsets by partition: `{"topic": {"0": 23, "1": -2}}`. -2 is the earliest."""
    end: JsonText = Field("latest", alias="endingOffsets")
    """`latest`, or the offsets to stop before, by partition. -1 is the latest."""
    has_headers: bool = Field(False, alias="includeHeaders")
    """Adds the column `headers`."""
    fails_on_loss: Annotated[bool, AfterValidator(_is_on)] = Field(True, alias="failOnDataLoss")
    stall_ms: Positive = Field(120_000, alias="kafkaConsumer.pollTimeoutMs")
    """The longest wait for the next message."""
    request_ms: Positive = Field(30_000, alias="kafka.request.timeout.ms")
    delivery_ms: Positive = Field(120_000, alias="kafka.delivery.timeout.ms")
    message_bytes: Positive = Field(1_048_576, alias="kafka.max.request.size")
    compression: str = Field("none", alias="kafka.compression.type")
    isolation: Literal["read_committed", "read_uncommitted"] = Field(
        "read_committed", alias="kafka.isolation.level"
    )
    client: str = Field("graphferry", alias="kafka.client.id")
    group: str = Field("graphferry", alias="kafka.group.id")
    """The consumer group, only for permissions: it is never joined, and nothing is committed."""
    protocol: str = Field("", alias="kafka.security.protocol")
    """The security protocol.

    By default, TLS is used if there is a key store, a trust store or a SASL login.
    """
    mechanism: str = Field("PLAIN", alias="kafka.sasl.mechanism")
    jaas: Annotated[Password, AfterValidator(_with_password_hidden)] | None = Field(
        None, alias="kafka.sasl.jaas.config"
    )
    """A JAAS config, whose username and password are the SASL login."""
    trust_path: StorePath = Field("", alias="kafka.ssl.truststore.location")
    trust_password: Password | None = Field(None, alias="kafka.ssl.truststore.password")
    key_path: StorePath = Field("", alias="kafka.ssl.keystore.location")
    store_password: Password | None = Field(None, alias="kafka.ssl.keystore.password")
    key_password: Password | None = Field(None, alias="kafka.ssl.key.password")
    name_check: str = Field("https", alias="kafka.ssl.endpoint.identification.algorithm")
    """If empty, a broker's certificate need not name its host."""
    registry_login: Password | None = Field(None, alias="basic.auth.user.info")
    """`user:password` for the schema registry."""
