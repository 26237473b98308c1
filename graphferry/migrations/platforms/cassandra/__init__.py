"""Reads and upserts rows of Cassandra tables."""

from graphferry.migrations.platforms.cassandra.reading import CassandraSource
from graphferry.migrations.platforms.cassandra.writing import CassandraDestination

SOURCE, DESTINATION = CassandraSource, CassandraDestination
