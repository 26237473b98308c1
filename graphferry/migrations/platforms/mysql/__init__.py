"""Reads and writes tables in MySQL and MariaDB."""

from graphferry.migrations.platforms.mysql.database import MySqlDestination, MySqlSource

SOURCE, DESTINATION = MySqlSource, MySqlDestination
