"""Step 4: stores rows and operations in the graph, and confirms states."""
