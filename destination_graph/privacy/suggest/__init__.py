"""Suggests a mask for a graph: sample -> findings -> joins -> choice -> document."""
