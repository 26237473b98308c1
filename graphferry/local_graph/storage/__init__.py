"""The SQLite file: its format, its tables and its transactions."""
