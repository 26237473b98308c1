"""One module for each command of `graphferry`."""
