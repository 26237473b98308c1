"""Reads a range of offsets from a Kafka topic, and appends messages to one."""

from graphferry.migrations.platforms.kafka.reading import KafkaSource
from graphferry.migrations.platforms.kafka.writing import KafkaDestination

SOURCE, DESTINATION = KafkaSource, KafkaDestination
