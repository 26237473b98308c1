"""Tells whether a file is complete and undamaged, and salvages one that is not."""
