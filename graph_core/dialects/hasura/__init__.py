"""Hasura itself: Faros Community Edition, or any database behind Hasura 2."""
