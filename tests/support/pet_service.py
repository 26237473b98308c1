"""A small GraphQL service on loopback, with enums, uploads and status objects, and jobs for it."""

import json
from email import message_from_bytes, policy
from pathlib import Path
from types import SimpleNamespace

from graphql import NoSchemaIntrospectionCustomRule, build_schema, graphql_sync, parse, validate

from graphferry.imports import Listener, Service, run_job
from tests.support.graphs import Graph
from tests.support.proxy import Proxy, Reply

SCHEMA = build_schema("""
    scalar JSON
    scalar Upload
    scalar BigInt
    enum Kind { CAT DOG }
    input Pet {
        name: String!, kind: Kind, age: Int, weight: Float, tame: Boolean, tags: [String!]
        notes: JSON, friend: Pet, chip: BigInt
    }
    input PetList { items: [Pet!]! }
    input AddOneInput { clientMutationId: String, pet: Pet! }
    type IoRestorecommerceStatusStatus { code: Int, message: String }
    type Item { status: IoRestorecommerceStatusStatus }
    type Added { count: Int, items: [Item] }
    type Problem { code: Int, message: String }
    type Registered { count: Int, maxErrors: Int, errors: Item!, userErrors: [Problem!]! }
    type NameTakenError { message: String }
    union Adopted = Added | NameTakenError
    type Query { count: Int }
    type Mutation {
        add(pets: [Pet!]!, key: String): Added
        addList(input: PetList!): Added
        addAny(values: JSON): Added
        register(pets: [Pet!]!): Registered
        adopt(pets: [Pet!]!): Adopted
        addOne(input: AddOneInput!): Registered
        addNamed(name: String!, age: Int): Boolean
        deleteAll: Int
        upload(file: Upload!): IoRestorecommerceStatusStatus
    }
""")
ADD = "mutation ($pets: [Pet!]!) { add(pets: $pets) { count } }"
ADD_ANY = "mutation ($values: JSON) { addAny(values: $values) { count } }"
ADD_ONE = "mutation ($pet: Pet!) { addOne(input: {pet: $pet}) { count } }"
ADD_WRAPPED = "mutation ($input: AddOneInput!) { addOne(input: $input) { count } }"
ADD_NAMED = "mutation ($name: String!, $age: Int = 1) { addNamed(name: $name, age: $age) }"
DELETE = "mutation { deleteAll }"
UPLOAD = "mutation ($file: Upload!) { upload(file: $file) { message } }"


def save(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(text if isinstance(text, bytes) else text.encode())


def save_pets(path, *names):
    save(path, "---\n".join(f"name: {name}\n" for name in names))


def task(**keys):
    return {"name": "pets", "src": "data", "mutation": ADD} | keys


class Events(Listener):
    def __init__(self):
        self.values, self.warnings, self.failures, self.summaries = [], [], [], []
        self.warn, self.error = self.warnings.append, self.failures.append
        self.done = self.summaries.append

    def progress(self, progress):
        self.values.append(progress.value)


class PetService(Proxy):
    """A pet named `bad` gets a failed status, and one named `boom` fails its whole request."""

    def __init__(self):
        super().__init__(Graph("", ""))
        self.url = self.graph.url + "/graphql"
        self.pets, self.keys, self.files, self.tells_schema = [], [], {}, True

    @property
    def names(self):
        return [pet["name"] for pet in self.pets]

    @property
    def mutations(self):
        return self.sent("^mutation")

    def job(self, *tasks, **keys):
        save("job.json", json.dumps({"tasks": tasks or [task()]} | keys))
        return "job.json"

    def load(self, *tasks, job=None, connection=None, **options):
        self.events = Events()
        service = Service(self.url, **connection or {})
        return run_job(self.job(*tasks, **job or {}), service, listener=self.events, **options)

    def execute(self, request):
        body = self._multipart(request) if not request.json else json.loads(request.body)
        if not self.tells_schema:
            for error in validate(SCHEMA, parse(body["query"]), [NoSchemaIntrospectionCustomRule]):
                return Reply(400, {"errors": [error.formatted]})
        if b'"boom"' in request.body:
            return Reply(body={"errors": [{"message": "no such pet"}]})
        root = SimpleNamespace(
            add=lambda _, pets, key=None: self.keys.append(key) or self._add(pets),
            addList=lambda _, input: self._add(input["items"]),
            addAny=lambda _, values: self.pets.extend(values),
            register=self._register,
            adopt=self._adopt,
            addOne=lambda info, input: self._register(info, [input["pet"]]),
            addNamed=lambda _, **pet: self._add([pet])["items"][0]["status"]["code"] == 200,
            deleteAll=lambda _: self.pets.clear(),
            upload=self._upload,
        )
        result = graphql_sync(SCHEMA, body["query"], root, variable_values=body.get("variables"))
        return Reply(body=result.formatted)

    def _fault_for(self, request):
        fault = super()._fault_for(request)
        return self.execute if fault is type(request).forward else fault

    def _add(self, pets):
        self.pets += [pet for pet in pets if pet["name"] != "bad"]
        statuses = ({"code": 409 if pet["name"] == "bad" else 200} for pet in pets)
        return {"count": len(pets), "items": [{"status": status} for status in statuses]}

    def _register(self, _, pets):
        problems = [{"message": "a bad name"} for pet in pets if pet["name"] == "bad"]
        return self._add(pets) | {"maxErrors": 5, "errors": {}, "userErrors": problems}

    def _adopt(self, _, pets):
        is_taken = any(pet["name"] == "bad" for pet in pets)
        return self._add(pets) | {"__typename": "NameTakenError" if is_taken else "Added"}

    def _upload(self, _, file):
        self.files[file.get_filename()] = content = file.get_payload(decode=True)
        return {"code": 200} if content else {"code": 400, "message": "empty file"}

    def _multipart(self, request):
        head = f"content-type: {request.headers['content-type']}\r\n\r\n".encode()
        form = message_from_bytes(head + request.body, policy=policy.HTTP)
        parts = {p.get_param("name", header="content-disposition"): p for p in form.iter_parts()}
        body = json.loads(parts["operations"].get_payload(decode=True))
        for name, [place] in json.loads(parts["map"].get_payload(decode=True)).items():
            body["variables"][place.removeprefix("variables.")] = parts[name]
        return body
