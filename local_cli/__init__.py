"""The `graphferry` command: flags and display around the library."""
