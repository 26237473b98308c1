"""A REST API and a scheduler for migration jobs and graph copies."""
