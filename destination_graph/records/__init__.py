"""Step 1: reads Airbyte records as rows and operations of the destination's schema."""
