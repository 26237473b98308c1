"""Runs a job on a Spark cluster, over Spark Connect."""
