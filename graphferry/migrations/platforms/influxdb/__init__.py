"""Reads and writes measurements in InfluxDB 1.x."""

from graphferry.migrations.platforms.influxdb.measurement import InfluxSource
from graphferry.migrations.platforms.influxdb.writing import InfluxDestination

SOURCE, DESTINATION = InfluxSource, InfluxDestination
