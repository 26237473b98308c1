from destination_graph.regex_limits import compiled as compiled
