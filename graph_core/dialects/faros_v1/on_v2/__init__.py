"""Runs a V1 query on a V2 graph, and gives the records that V1 would have given."""
