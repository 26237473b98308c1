"""The Faros V1 API: Relay connections to read, and revisions of Avro entries to write."""
