"""HTTP and GraphQL requests, with retries, limits and back-pressure."""
