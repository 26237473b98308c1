"""The `graphferry` command: flags, progress and tables."""
