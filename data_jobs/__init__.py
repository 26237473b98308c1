"""Jobs that are described in files."""
