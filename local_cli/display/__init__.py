"""Progress, summaries and tables for the terminal."""
