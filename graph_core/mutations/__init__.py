"""A user's mutation, for a copy and for an import: its variables, its request and its outcome."""
