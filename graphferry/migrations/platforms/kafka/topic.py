"""Kafka's settings, and the consumers and producers that are made from them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from graph_core.config.base import Name
from graph_core.errors import GraphferryError
from graphferry.migrations.credentials.tls import KeyStore, StorePath, passphrase
from graphferry.migrations.platform_api import MissingError, PlatformConfig, RetryableError
from graphferry.migrations.platforms.kafka.options import KafkaOptions, jaas_login
from graphferry.migrations.platforms.kafka.registry import Registry, with_password_hidden
from graphferry.migrations.syntax.section import Names, Options, Password, Positive, any_case

Side = Literal["key", "value"]
_Format = Literal["avro", "string", "binary"]
_Strategy = Literal["TopicNameStrategy", "RecordNameStrategy", "TopicRecordNameStrategy"]
Format = Annotated[_Format, any_case(*get_args(_Format))]
Strategy = Annotated[_Strategy, any_case(*get_args(_Strategy))]
Version = Annotated[Positive | None, BeforeValidator(lambda v: None if v == "latest" else v)]
Watermarks = dict[int, tuple[int, int]]
"""Each partition's first offset, and the one after its last."""
_IS_BOUNDED = (
    "a run reads a fixed range of offsets, and does not stream. Schedule it, with startingOffsets "
    "or an anti-join on partition and offset"
)
_RETRYABLE = {"_TRANSPORT", "_TIMED_OUT", "_MSG_TIMED_OUT", "_ALL_BROKERS_DOWN", "_RESOLVE"}


class MongoOptions(Options):
    """How to unwrap the change events of Kafka Connect's MongoDB source."""

    documentschema: str = ""
    """The fields to take from each changed document: `_id:string,name:string`."""


class Topic(PlatformConfig):
    """A Kafka topic, the formats of its keys and values, and how to connect to it."""

    IGNORES_CASE = True
    IGNORED = PlatformConfig.IGNORED | {"streamwatermarkfield", "streamwatermarkdelay"}
    IGNORED |= {"deSerializer", "s3location", "payloadcolumnname"}
    REFUSED: ClassVar = {
        "isstream": _IS_BOUNDED,
        "groupid": _IS_BOUNDED,
        "offset": "use sparkoptions.startingOffsets, which is earliest by default",
        "requiredonlyvalue": "select value.* in sql",
    } | {
        f"{stage}_migrate_{word}": "Kafka has no commands"
        for stage in ("pre", "post")
        for word in ("command", "commands")
    }

    bootstrapservers: Annotated[Names, Field(min_length=1)]
    schemaregistries: Annotated[Names, AfterValidator(with_password_hidden)] = ()
    """Addresses of one registry, tried in order. Only Avro needs it."""
    topic: Name
    savemode: Annotated[Literal["Append"], any_case("Append")] = "Append"
    keyformat: Format = "avro"
    keyschemaversion: Version = None
    keysubjectnamingstrategy: Strategy = "TopicNameStrategy"
    keysubjectrecordname: str = ""
    keysubjectrecordnamespace: str = ""
    valueformat: Format = "avro"
    valueschemaversion: Version = None
    """The schema's version.

    By default, a read has the fields of all, and a write uses the latest.
    """
    valuesubjectnamingstrategy: Strategy = "TopicNameStrategy"
    valuesubjectrecordname: str = ""
    valuesubjectrecordnamespace: str = ""
    keyfield: str = ""
    """The column to write as the key."""
    valuefield: str = ""
    """The column to write as the value. By default `value`, or else the whole row."""
    headerfield: str = ""
    """The column to write as headers: a struct, a map, or a list of `key` and `value`."""
    kafkaconnectmongodboptions: MongoOptions = MongoOptions()
    """Unwraps the change events of Kafka Connect's MongoDB source."""
    truststorepath: StorePath = ""
    """The authorities to trust, as PEM or PKCS#12."""
    truststorepassword: Password | None = None
    keystorepath: StorePath = ""
    """The client's certificate and its key, as PEM or PKCS#12."""
    keystorepassword: Password | None = None
    keypassword: Password | None = None
    sparkoptions: KafkaOptions = KafkaOptions()

    @model_validator(mode="after")
    def _can_find_schemas(self) -> Self:
        for side in self.sides:
            if self.format(side) == "avro" and not self.schemaregistries:
                raise ValueError(f"give schemaregistries, or set {side}format to string")
            is_by_topic = getattr(self, f"{side}subjectnamingstrategy") == "TopicNameStrategy"
            if not (is_by_topic or getattr(self, f"{side}subjectrecordname")):
                raise ValueError(f"{side}subjectnamingstrategy needs {side}subjectrecordname")
        return self

    @property
    def sides(self) -> tuple[Side, ...]:
        """The parts of a message that are decoded or encoded."""
        return ("key", "value")

    @property
    def location(self) -> str:
        return f"{','.join(sorted(self.bootstrapservers))}/{self.topic}"

    def format(self, side: Side) -> str:
        return self.keyformat if side == "key" else self.valueformat

    def subject(self, side: Side) -> str:
        parts = (getattr(self, f"{side}subjectrecord{part}") for part in ("namespace", "name"))
        record = ".".join(filter(None, parts))
        return {
            "TopicNameStrategy": f"{self.topic}-{side}",
            "RecordNameStrategy": record,
            "TopicRecordNameStrategy": f"{self.topic}-{record}",
        }[getattr(self, f"{side}subjectnamingstrategy")]

    def registry(self) -> Registry:
        return Registry(self.schemaregistries, self.sparkoptions.registry_login, *self._stores())

    def _stores(self) -> tuple[KeyStore, KeyStore]:
        options = self.sparkoptions
        trust_password = options.trust_password or self.truststorepassword
        trusted = KeyStore(options.trust_path or self.truststorepath, trust_password)
        password = options.store_password or self.keystorepassword
        password = password or options.key_password or self.keypassword
        return trusted, KeyStore(options.key_path or self.keystorepath, password)

    def security(self) -> dict[str, str]:
        """The TLS and SASL settings, under librdkafka's names."""
        options, (trusted, own) = self.sparkoptions, self._stores()
        usual = "SASL_SSL" if options.jaas else "SSL" if trusted.path or own.path else "PLAINTEXT"
        settings = {
            "security.protocol": options.protocol or usual,
            "ssl.endpoint.identification.algorithm": options.name_check or "none",
        }
        if options.jaas:
            if len(login := jaas_login(options.jaas.get_secret_value())) < 2:
                raise GraphferryError(
                    "kafka.sasl.jaas.config needs a username and a password, for PLAIN or SCRAM."
                )
            settings |= login | {"sasl.mechanism": options.mechanism}
        if trusted.path:
            settings["ssl.ca.pem"] = trusted.certificates()
        if own.path:
            settings["ssl.key.password"] = password = passphrase()
            settings["ssl.key.pem"] = own.key(password.encode())
            settings["ssl.certificate.pem"] = own.certificates()
        return settings

    @contextmanager
    def client(self, kind: type[Consumer | Producer], settings: dict[str, Any]) -> Iterator[Any]:
        """Opens a consumer or a producer, and adds the real cause to its errors.

        librdkafka reports a failed login only to a callback. Its caller sees just a timeout.
        """
        causes: dict[str, str] = {}
        common = {
            "bootstrap.servers": ",".join(self.bootstrapservers),
            "client.id": self.sparkoptions.client,
            "enable.metrics.push": False,
            "log_level": 0,
            "error_cb": lambda error: causes.update({error.name(): error.str()}),
        }
        client = kind(common | self.security() | settings)
        try:
            yield client
        except KafkaException as failure:
            client.poll(0)
            error, refusal = failure.args[0], causes.get("_AUTHENTICATION") or causes.get("_SSL")
            is_retryable = not refusal and (error.name() in _RETRYABLE or error.retriable())
            cause = refusal or causes.get("_RESOLVE") or causes.get("_TRANSPORT")
            reason = f"{error.str()}. {cause}" if cause else error.str()
            raise (RetryableError if is_retryable else GraphferryError)(reason) from failure
        finally:
            if isinstance(client, Consumer):
                client.close()

    def consumer(self) -> Any:
        settings = {
            "group.id": self.sparkoptions.group,
            "isolation.level": self.sparkoptions.isolation,
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            "enable.partition.eof": True,
            "auto.offset.reset": "error",
            "fetch.wait.max.ms": 50,
            "fetch.queue.backoff.ms": 10,
            "queued.max.messages.kbytes": 16_384,
        }
        return self.client(Consumer, settings)

    def watermarks(self) -> Watermarks:
        seconds = self.sparkoptions.request_ms / 1000
        with self.consumer() as consumer:
            found = consumer.list_topics(self.topic, seconds).topics[self.topic]
            if found.error and found.error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise MissingError("There is no such topic.")
            if found.error:
                raise KafkaException(found.error)
            places = (TopicPartition(self.topic, number) for number in sorted(found.partitions))
            return {p.partition: consumer.get_watermark_offsets(p, seconds) for p in places}

    def explain(self, error: Exception) -> str:
        return error.args[0].str() if isinstance(error, KafkaException) else super().explain(error)
