"""Kafka: a range of offsets is read, and messages are appended."""

from graphferry.migrations.platforms.kafka.reading import KafkaSource
from graphferry.migrations.platforms.kafka.writing import KafkaDestination

SOURCE, DESTINATION = KafkaSource, KafkaDestination
