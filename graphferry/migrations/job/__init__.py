"""The job file: its keys, and how it is loaded and checked."""
