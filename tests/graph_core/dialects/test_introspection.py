from graph_core.dialects.endpoint import Endpoint


def test_the_client_sees_the_schema_that_the_graph_was_made_with(src):
    seen = Endpoint.parse(src.endpoint).open().schema
    assert seen.models.keys() == src.schema.models.keys()
    for name, made in src.schema.models.items():
        model = seen.models[name]
        assert (model.key, model.references) == (made.key, made.references)
        assert model.back_references == made.back_references
        assert {field: model.fields[field] for field in made.fields} == made.fields
        assert model.fields.keys() - made.fields.keys() == {
            "id",
            "isPhantom",
            "origin",
            "refreshedAt",
        }
