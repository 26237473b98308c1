"""Sends an import job's batches as mutations, and records which have arrived."""
