"""The Airbyte source: plan the reads, scan pages, shape records, checkpoint."""
