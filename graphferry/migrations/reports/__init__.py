"""The report of a migration job, and its delivery as a file or a mail."""
