from destination_graph import pipeline
from destination_graph.transform.transformer import compile_expression as compile_expression


class Converter(pipeline.Converter):
    @property
    def transformed(self) -> set[str]:
        return self.transformer.streams
