"""What the relational platforms share."""
