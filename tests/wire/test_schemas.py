import json
from pathlib import Path

import jsonschema
import msgspec
import pytest

from memcoach.server.gateway.openapi import document
from memcoach.wire.schemas import EXAMPLES, generate

FOLDER = Path(__file__).parents[2] / "schemas" / "v1"


def test_the_committed_schemas_are_those_that_the_messages_generate():
    committed = {str(p.relative_to(FOLDER)): p.read_bytes() for p in FOLDER.rglob("*.json")}
    assert committed == generate() | {"openapi.json": document()}, "run `make schemas`"


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_fits_its_schema_and_decodes_to_its_message(name):
    schema = json.loads((FOLDER / f"{name}.schema.json").read_text())
    example = json.loads((FOLDER / "examples" / f"{name}.json").read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    jsonschema.validate(example | {"from_a_later_release": 1}, schema)
    assert msgspec.convert(example, type(EXAMPLES[name])) == EXAMPLES[name]
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(example | {"type": "another"}, schema)


def test_every_reference_in_the_asyncapi_document_resolves():
    described = json.loads((FOLDER / "asyncapi.json").read_text())
    references = []
    json.loads(json.dumps(described), object_hook=lambda node: references.append(node.get("$ref")))
    assert len(set(references)) > 20
    for reference in filter(None, references):
        node = described
        for part in reference.split("/")[1:]:
            node = node[part]
        assert node
