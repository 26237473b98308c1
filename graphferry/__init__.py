"""The graphferry library."""
