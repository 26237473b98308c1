"""Upserts and deletes a table's rows through GraphQL mutations."""
