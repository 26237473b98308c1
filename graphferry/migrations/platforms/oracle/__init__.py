"""Reads and writes tables in Oracle."""

from graphferry.migrations.platforms.oracle.database import OracleDestination, OracleSource

SOURCE, DESTINATION = OracleSource, OracleDestination
