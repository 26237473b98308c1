"""Checks that a file is complete and keeps its constraints, and salvages a damaged one."""
