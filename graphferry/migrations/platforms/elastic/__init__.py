"""Reads and writes indices in Elasticsearch and OpenSearch."""

from graphferry.migrations.platforms.elastic.reading import ElasticSource
from graphferry.migrations.platforms.elastic.writing import ElasticDestination

SOURCE, DESTINATION = ElasticSource, ElasticDestination
