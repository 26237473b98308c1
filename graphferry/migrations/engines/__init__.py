"""The engines that move a migration's rows and run its SQL: this machine, Spark and EMR."""
