"""Any GraphQL API, known only by its schema."""
