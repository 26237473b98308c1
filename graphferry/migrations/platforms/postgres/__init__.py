"""Reads and writes tables in PostgreSQL."""

from graphferry.migrations.platforms.postgres.tables import PostgresDestination, PostgresSource

SOURCE, DESTINATION = PostgresSource, PostgresDestination
