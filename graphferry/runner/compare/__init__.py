"""Compares what a copy would write with what the destination holds: diff, verify and plans."""
