"""The source's state: how far each model has been read."""
