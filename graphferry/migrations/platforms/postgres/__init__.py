"""Reads and writes tables in PostgreSQL."""

from graphferry.migrations.platforms.postgres.ends import PostgresDestination, PostgresSource

SOURCE, DESTINATION = PostgresSource, PostgresDestination
