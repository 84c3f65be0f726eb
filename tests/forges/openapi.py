"""Judges requests and replies by GitHub's OpenAPI description, from the npm package @octokit/openapi."""

import json
import os
import re
from functools import cache
from pathlib import Path

import jsonschema_rs

VARIABLE = "OCTOKIT_OPENAPI"  # the package's folder `generated`
FOLDER = os.environ.get(VARIABLE)


@cache
def load(pattern):
    """The oldest description whose file matches; None without the package."""
    return Description(json.loads(min(Path(FOLDER).glob(pattern)).read_bytes())) if FOLDER else None


class Description:
    def __init__(self, document):
        self._document = document
        self._validators = {}
        self.seen = set()

    def check(self, request, answer):
        """Each field must be a described one. Only the fake's successes may lack required ones."""
        operation = self._operation(request.method, request.path)
        self.seen.add(operation["operationId"])
        parameters = {each["name"]: each for each in map(self._resolved, operation["parameters"])}
        for name, value in request.query.items():
            assert parameters[name]["in"] == "query"
            self._validate(parameters[name]["schema"], int(value) if value.isdigit() else value, whole=True)
        if request.method not in ("GET", "DELETE"):
            self._validate(self._content(operation["requestBody"])["schema"], request.body, whole=True)
        responses = operation["responses"]
        if answer.status == 204:
            assert "204" in responses
            return
        if answer.status < 400 or str(answer.status) in responses:
            schema = self._content(responses[str(answer.status)])["schema"]
        else:
            schema = self._document["components"]["schemas"]["basic-error"]
        self._validate(schema, answer.body, whole=answer.status >= 400)

    def example(self, method, path):
        """GitHub's own example of a successful reply."""
        responses = self._operation(method, path)["responses"]
        examples = self._content(responses[min(responses)])["examples"]
        return self._resolved(next(iter(examples.values())))["value"]

    def _operation(self, method, path):
        (operation,) = (
            operations[method.lower()]
            for template, operations in self._document["paths"].items()
            if template.count("/") == path.count("/") and method.lower() in operations
            if re.fullmatch(_pattern(template), path)
        )
        return operation

    def _content(self, node):
        return self._resolved(node)["content"]["application/json"]

    def _resolved(self, node):
        if "$ref" not in node:
            return node
        _, _, kind, name = node["$ref"].split("/")
        return self._document["components"][kind][name]

    def _validate(self, schema, value, *, whole):
        key = id(schema), whole
        if key not in self._validators:
            self._validators[key] = jsonschema_rs.Draft7Validator(self._strict(schema, whole))
        self._validators[key].validate(value)

    def _strict(self, schema, whole):
        """As JSON Schema, closed to unknown fields."""
        schema = self._resolved(schema)
        strict = {key: schema[key] for key in ("type", "enum", *["required"] * whole) if key in schema}
        if "properties" in schema:
            strict["properties"] = {
                key: self._strict(each, whole) for key, each in schema["properties"].items()
            }
            strict["additionalProperties"] = False
        if "items" in schema:
            strict["items"] = self._strict(schema["items"], whole)
        if choices := schema.get("oneOf") or schema.get("anyOf"):
            strict["anyOf"] = [self._strict(each, whole) for each in choices]
        return {"anyOf": [strict, {"type": "null"}]} if schema.get("nullable") else strict


@cache
def _pattern(template):
    return re.compile(re.sub(r"\{.*?\}", "[^/]+", re.sub(r"\{\w+_(number|id)\}", "[0-9]+", template)))
