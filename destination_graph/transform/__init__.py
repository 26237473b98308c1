"""Step 2: applies the JSONata expression."""
