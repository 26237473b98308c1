"""Reads and writes tables in SQL Server."""

from graphferry.migrations.platforms.mssql.database import SqlServerDestination, SqlServerSource

SOURCE, DESTINATION = SqlServerSource, SqlServerDestination
