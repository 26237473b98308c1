"""A copy whose models are shared among the tasks of a Spark cluster."""
