"""Step 3: leaves out, redacts and masks personal data."""
