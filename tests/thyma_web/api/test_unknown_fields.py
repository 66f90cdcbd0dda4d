import re
from copy import deepcopy

import pytest
from ninja.openapi.schema import OpenAPISchema

from tests.support.clients import ok, refusal
from tests.support.storage import row_counts
from tests.thyma_web.api.routes import ENTRY, FACT, FILE, ROUTES
from thyma_web.api import api as thyma_api

UNKNOWN = "no_such_field"
TWO_ENTRIES = FILE | {"fingerprint": "0" * 64, "entries": [ENTRY, ENTRY | {"line": 2}]}


def assert_refused(response, where):
    assert refusal(response) == (422, "invalid"), where
    assert f"no field '{UNKNOWN}'" in response.json()["message"], where


def bodies_with_a_stray_field(schema, components):
    """One body for each object that the schema describes, however deeply it is nested."""
    if "$ref" in schema:
        schema = components[schema["$ref"].rpartition("/")[2]]
    for choice in schema.get("anyOf", []) + schema.get("oneOf", []) + schema.get("allOf", []):
        yield from bodies_with_a_stray_field(choice, components)
    if "items" in schema:
        yield from ([each] for each in bodies_with_a_stray_field(schema["items"], components))
    if fields := schema.get("properties"):
        # A union is told apart by its constant fields.
        known = {name: field["const"] for name, field in fields.items() if "const" in field}
        if "thyma_compaction_plan" in fields:
            known["thyma_compaction_plan"] = 1
        yield known | {UNKNOWN: 1}
        for name, field in fields.items():
            yield from (known | {name: v} for v in bodies_with_a_stray_field(field, components))


def test_every_route_refuses_an_unknown_field_wherever_it_is(team, api):
    document = ok(api.get("/openapi.json"))
    before, walked, nested = row_counts(), set(), 0
    for template, operations in document["paths"].items():
        template = template.removeprefix("/api/v1")
        path = re.sub(r"{\w+}", "x", template.replace("{project}", team.project.public_id))
        for method, operation in operations.items():
            name = f"{method.upper()} {template}"
            walked.add(name)
            assert_refused(api.request(method, path, params={UNKNOWN: ""}), name)
            bodies = [{UNKNOWN: 1}]
            if declared := operation.get("requestBody"):
                schema = declared["content"]["application/json"]["schema"]
                bodies = list(bodies_with_a_stray_field(schema, document["components"]["schemas"]))
                assert bodies, name
            nested += len(bodies) - 1
            for body in bodies:
                assert_refused(api.request(method, path, json=body), (name, body))
    assert walked == set(ROUTES)
    assert nested >= 10
    assert row_counts() == before


@pytest.mark.parametrize(
    ("path", "body", "place"),
    [
        ("memories/batch", {"memories": [FACT, FACT]}, "memories"),
        ("files/entries", TWO_ENTRIES, "entries"),
    ],
)
def test_the_refusal_names_the_entry_of_a_batch(api, path, body, place):
    strayed = deepcopy(body)
    strayed[place][1] = strayed[place][1] | {UNKNOWN: None}
    assert f"'{UNKNOWN}' in {place}[1]" in api.post(path, json=strayed).json()["message"]
    assert ok(api.get("agents"))["agents"] == []
    ok(api.post(path, json=body))


def test_an_import_skips_and_names_a_record_with_an_unknown_field(api):
    records = [FACT | {"text": "For one user", UNKNOWN: "7"}, FACT]
    (problem,) = ok(api.post("imports", json={"records": records}))["problems"]
    assert (problem["line"], UNKNOWN in problem["message"]) == (1, True)
    assert api.texts("ops") == [FACT["text"]]


def test_a_report_is_accepted_as_the_first_release_queued_it(api):
    queued = {"version": 1, "sequence": 1, "at": "2026-01-05T10:00:00+00:00", "kind": "correction"}
    queued |= {"agent": "ops", "type": "tool-preference", "wrong": "npm", "right": "pnpm"}
    ok(api.post("experience/reports", json={"sender": "laptop", "reports": [queued]}))
    assert [each["right"] for each in ok(api.get("corrections"))["corrections"]] == ["pnpm"]


def test_no_two_schemas_share_a_name_in_the_openapi_document(monkeypatch):
    """ninja keeps only the last, which would misdescribe a route and hide it from the walk."""
    definitions = []
    monkeypatch.setattr(
        OpenAPISchema, "add_schema_definitions", lambda _, added: definitions.extend(added.items())
    )
    thyma_api.get_openapi_schema()
    last = dict(definitions)
    assert len(last) > 100
    assert {name for name, schema in definitions if schema != last[name]} == set()
