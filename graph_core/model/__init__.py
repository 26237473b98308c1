"""The data model: schemas, rows, keys and exact values."""
