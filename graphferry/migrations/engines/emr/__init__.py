"""Runs a job on Amazon EMR: `plan` and `launch` on this machine, and `node` on the cluster."""
