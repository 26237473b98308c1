"""What goes through Hasura's `run_sql`: all writes, and the values that GraphQL shows inexactly."""
