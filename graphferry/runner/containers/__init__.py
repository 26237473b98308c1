"""Runs connectors as containers, on Docker or Podman."""
