"""Where a migration's rows are moved and its SQL runs."""
