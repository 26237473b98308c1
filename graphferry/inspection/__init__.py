"""`inspect`: what a graph holds, as a report and as a diagram."""
