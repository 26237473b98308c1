"""The Airbyte protocol: messages, catalogs, specs and the connector executables' shell."""
