"""Reads and writes files on an SFTP server."""

from graphferry.migrations.platforms.sftp.config import SftpDestination, SftpSource

SOURCE, DESTINATION = SftpSource, SftpDestination
