"""What both connectors share: the schema, exact values, HTTP, Airbyte lines and the dialects."""
