"""The Airbyte destination: parse, transform, set origin, batch, write, acknowledge."""
