"""Step 2: applies the JSONata expression, and sets each row's origin."""
