"""One model or query of any graph that `graphferry copy` can reach."""

from graphferry.migrations.platforms.graph.reading import GraphSource
from graphferry.migrations.platforms.graph.writing import GraphDestination

SOURCE, DESTINATION = GraphSource, GraphDestination
