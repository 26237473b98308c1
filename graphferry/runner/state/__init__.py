"""The state file, which lets a run resume or copy only what has changed."""
