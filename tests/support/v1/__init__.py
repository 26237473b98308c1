"""A strict stand-in for a Faros V1 server. It shares no code with the dialect."""
