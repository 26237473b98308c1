"""Compares what a copy would have written with what the destination holds."""
