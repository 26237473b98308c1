"""Runs a copy on a Spark cluster, with a bucket of models for each task."""
