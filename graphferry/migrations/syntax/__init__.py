"""What every part of a job shares: the rules for keys, field types, and placeholders."""
