"""One run: addresses, connector processes, the pipe between them, and state files."""
