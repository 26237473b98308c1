"""Folders of files as sources and destinations, on a disk, in S3 or over SFTP."""
