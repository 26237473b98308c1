"""Reads and writes collections in MongoDB."""

from graphferry.migrations.platforms.mongodb.reading import MongoSource
from graphferry.migrations.platforms.mongodb.writing import MongoDestination

SOURCE, DESTINATION = MongoSource, MongoDestination
