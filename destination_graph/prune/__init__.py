"""Step 5: deletes the stale rows, for a mirror or an overwrite."""
