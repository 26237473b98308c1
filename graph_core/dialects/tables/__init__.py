"""The GraphQL API that Hasura makes of tables. Faros V2 and local graphs speak it too."""
