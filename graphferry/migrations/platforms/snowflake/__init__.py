"""Snowflake: results come as Arrow chunks, and rows go in through a stage."""

from graphferry.migrations.platforms.snowflake.reading import SnowflakeSource
from graphferry.migrations.platforms.snowflake.writing import SnowflakeDestination

SOURCE, DESTINATION = SnowflakeSource, SnowflakeDestination
