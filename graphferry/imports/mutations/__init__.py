"""Validates a task's mutation, builds its requests, and finds failures in its replies."""
