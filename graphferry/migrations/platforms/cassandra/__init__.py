"""Cassandra: the token ring is read in ranges, and rows are upserted."""

from graphferry.migrations.platforms.cassandra.reading import CassandraSource
from graphferry.migrations.platforms.cassandra.writing import CassandraDestination

SOURCE, DESTINATION = CassandraSource, CassandraDestination
