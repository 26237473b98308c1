"""Reads and writes tables in Snowflake."""

from graphferry.migrations.platforms.snowflake.reading import SnowflakeSource
from graphferry.migrations.platforms.snowflake.writing import SnowflakeDestination

SOURCE, DESTINATION = SnowflakeSource, SnowflakeDestination
