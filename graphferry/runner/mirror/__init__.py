"""A mirror with state: finds what the source has deleted, without reading whole rows."""
