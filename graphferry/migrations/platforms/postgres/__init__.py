"""Reads and writes tables in PostgreSQL."""

from graphferry.migrations.platforms.postgres.database import PostgresDestination, PostgresSource

SOURCE, DESTINATION = PostgresSource, PostgresDestination
