"""Logins, and the stores that their passwords and certificates come from."""
