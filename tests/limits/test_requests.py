"""Every route, given JSON that is too deep or too wide, or names that are too long."""

import json

import pytest

from agentkeep.api.app import all_routes
from agentkeep.api.bodies import MAX_BODY_BYTES
from agentkeep.sessions.messages import MAX_APPEND_BYTES
from tests.support.mcp import rpc
from tests.support.memories import wire
from tests.support.populated import populate

WITH_JSON = [route for route in all_routes() if route.hints.get("body", bytes) is not bytes]
COMMITS = "/api/agents/{name}/memories/{memory_id}/commits"
MESSAGES = "/api/agents/{name}/sessions/{session_id}/messages"
MAX_ERROR_BYTES = 4000


def repeated(item, size):
    return b"[" + item * (size // len(item) - 100) + b"0]"


@pytest.fixture
def scout(admin, repo, name):
    return populate(admin, repo, name)


def is_clear_refusal(reply):
    return 400 <= reply.status < 500 and len(reply.body) < MAX_ERROR_BYTES


@pytest.mark.slow
@pytest.mark.parametrize(
    "value",
    [b"[" * 300 + b"]" * 300, b'{"a":' * 20_000, b"9" * 100_000, b"[" + b"[]," * 5000 + b"0]"],
    ids=["deep", "deeper", "long number", "wide"],
)
def test_every_field_of_every_body_refuses_odd_json(admin, scout, value):
    unclear = []
    for route in WITH_JSON:
        for field in [*route.hints["body"].model_fields, "unknown"]:
            reply = admin.request(route.method, scout.path(route.path), b'{"%s":%s}' % (field.encode(), value))
            if not is_clear_refusal(reply):
                unclear.append((route.path, field, reply.status, reply.body[:200]))
    assert unclear == []


def test_every_body_refuses_more_values_than_it_can_need(admin, scout):
    body = b'{"messages":' + repeated(b"0,", 4_100_000) + b"}"
    for route in WITH_JSON:
        admin.request(route.method, scout.path(route.path), body).refused(413)


@pytest.mark.slow
@pytest.mark.parametrize("item", [b"[],", b'"ab",'])
@pytest.mark.parametrize(
    ("path", "around", "size"),
    [
        (COMMITS, b'{"files":%s}', MAX_BODY_BYTES),
        (MESSAGES, b'{"messages":[],"token_counts":%s}', MAX_APPEND_BYTES),
        ("/mcp", b'{"jsonrpc":"2.0","id":1,"method":"ping","params":{"a":%s}}', MAX_BODY_BYTES),
    ],
    ids=["a model", "messages", "mcp"],
)
def test_the_widest_json_that_fits_a_request_is_refused(admin, agent, name, path, around, size, item):
    path = path.format(name=name, memory_id="default", session_id="any")
    assert is_clear_refusal(admin.post(path, around % repeated(item, size)))


@pytest.mark.slow
def test_millions_of_unknown_fields_are_refused(admin, agent):
    body = b"{" + b",".join(b'"%x":0' % number for number in range(1_900_000)) + b"}"
    for reply in (admin.post("/api/agents", body), agent.post("/chat/messages", body), admin.post("/mcp", body)):
        assert is_clear_refusal(reply)


@pytest.mark.slow
def test_punctuation_in_a_string_is_not_counted_as_values(agent):
    text = '\\",[{' * 1_100_000
    agent.post("/chat/messages", {"messages": [{"role": "tool", "content": text[:5_000_000]}]}).ok()
    refusal = agent.post("/memories/default/commits", {"base": None, "files": wire({"a.md": text})}).refused(422)
    assert "max-file-size" in {violation["rule"] for violation in refusal["violations"]}


def test_a_body_past_the_limit_is_refused(agent):
    assert f"{MAX_BODY_BYTES:,}" in agent.put("/files", bytes(MAX_BODY_BYTES + 1), path="a").refused(413)["detail"]


@pytest.mark.parametrize("depth", [150, 300, 950, 1400, 5000, 9990, 100_000])
def test_deep_json_in_a_message_a_schedule_or_a_tool_call_is_refused(admin, agent, depth):
    def deep(value):
        return json.dumps(value).encode().replace(b'"DEEP"', b"[" * depth + b"]" * depth)

    agent.post("/chat/messages", deep({"messages": [{"content": "DEEP"}]})).refused(400)
    assert is_clear_refusal(agent.post("/schedules", deep({"name": "a", "cron": "@yearly", "input": "DEEP"})))
    for call in (rpc("tools/call", name="list_agents", arguments={"cursor": "DEEP"}), rpc("tools/call", name="DEEP")):
        answer = admin.post("/mcp", deep(call)).json
        assert "error" in answer or answer["result"]["isError"]


@pytest.mark.slow
@pytest.mark.parametrize("long", ["x" * 5000, "a/" * 2500], ids=["long", "deep"])
def test_a_long_value_in_any_parameter_gets_a_short_answer(admin, scout, long):
    unclear = []
    for route in all_routes():
        in_path = [segment[1:-1] for segment in route.segments if segment.startswith("{")]
        in_query = route.parameters.model_fields.keys() - in_path
        required = {name: "a" for name in in_query if route.parameters.model_fields[name].is_required()}
        tries = [(name, scout.path(route.path, **{name: long}), required) for name in in_path]
        tries += [(name, scout.path(route.path), required | {name: long}) for name in in_query]
        for name, path, query in tries:
            reply = admin.request(route.method, path, **query)
            if reply.status >= 500 or len(reply.body) > MAX_ERROR_BYTES:
                unclear.append((route.method, route.path, name, reply.status, reply.body[:100]))
    assert unclear == []
