"""Reads and writes files in Amazon S3, or in an S3-compatible server."""

from graphferry.migrations.platforms.s3.config import S3Destination, S3Source

SOURCE, DESTINATION = S3Source, S3Destination
