"""Reads and writes folders of files: the code that the disk, S3 and SFTP share."""
