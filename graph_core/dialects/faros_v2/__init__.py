"""The Faros V2 API: Hasura behind a gateway, with natural keys in a schema document."""
