"""`export` and `load`: a graph's rows as one CSV, JSON Lines or Parquet file for each model.

Both are runs of `copy`. An export copies into a temporary local graph, and writes that out. A load
turns its files into messages, and replays those.
"""
