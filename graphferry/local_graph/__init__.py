"""A graph in one SQLite file, served over the Faros V2 API."""
