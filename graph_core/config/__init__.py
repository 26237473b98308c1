"""Reads and validates the config files that people write, in JSON or YAML."""
