"""Steps 4 and 5 for an API that is written through the user's mutation. Start at `pipeline.py`."""
