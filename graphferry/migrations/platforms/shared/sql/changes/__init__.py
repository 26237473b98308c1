"""Keeps a table current: reads the rows that changed, and upserts them."""
