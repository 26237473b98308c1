"""Many tables in one migration: listing them, and loading them together."""
