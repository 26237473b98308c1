"""Finds an import job's files, and reads their records into batches."""
