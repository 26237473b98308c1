"""A graph's outline changes with its schema, so that a watch knows when to ask for its types."""

from graph_core.dialects.endpoint import Endpoint
from graph_core.model.schema import Field
from tests.support.schema import TEXT, model, schema_of


def test_a_new_value_of_an_enum_changes_the_outline(new_graph):
    def outline(*choices):
        mood = Field("mood", "Mood", choices=choices)
        graph = new_graph(schema_of(model("pet", "uid", uid=TEXT, mood=mood)))
        return Endpoint.parse(graph.endpoint).open().outline()

    assert outline("CALM") == outline("CALM") != outline("CALM", "WILD")


def test_a_new_type_of_a_required_lists_items_changes_the_outline(new_graph):
    def outline(kind):
        sizes = Field("sizes", kind, is_list=True, required=True)
        pet = model("pet", "uid", uid=TEXT, names="[String]", ages="[Int]", sizes=sizes)
        return Endpoint.parse(new_graph(schema_of(pet)).endpoint).open().outline()

    assert outline("Int") == outline("Int") != outline(TEXT)
