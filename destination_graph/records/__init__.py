"""Step 1: reads Airbyte records as rows and operations, and tracks the source's status."""
