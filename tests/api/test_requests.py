"""What every route shares: errors, idempotency, large bodies and long work."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from agentkeep.agents import receipts
from agentkeep.api.handler import handle
from agentkeep.local.service import Service
from tests.support.api import Api


class Gated:
    """A table that stops the first transaction of several writes until it is let through."""

    def __init__(self, table):
        self._table = table
        self.reached, self.released = threading.Event(), threading.Event()

    def __getattr__(self, name):
        return getattr(self._table, name)

    def transact(self, *writes):
        if len(writes) > 1 and not self.reached.is_set():
            self.reached.set()
            assert self.released.wait(60)
        self._table.transact(*writes)


@pytest.mark.local_only
def test_malformed_requests_name_the_fault_but_not_the_value(api):
    assert "nme" in api.post("/api/agents", {"name": "a", "nme": "b"}).refused(400)["detail"]
    assert "Invalid JSON" in api.post("/api/agents", b"{").refused(400)["detail"]
    assert "Invalid JSON" in api.post("/api/agents", b"[" * 100_000).refused(400)["detail"]
    assert "limit" in api.get("/api/agents", limit="many").refused(400)["detail"]
    assert "limt" in api.get("/api/agents", limt=1).refused(400)["detail"]
    assert "hunter" not in api.put("/api/github-pat", {"pat": "hunter 2"}).refused(400)["detail"]
    api.get("/api/nothing").refused(404, "route_not_found")
    assert api.put("/api/agents").headers["Allow"] == "GET, POST"


def test_a_replay_repeats_the_answer_and_not_the_effect(api):
    first = api.post("/api/agents", {"name": "scout"}, key="k")
    again = api.post("/api/agents", {"name": "scout"}, key="k")

    assert (again.status, again.json) == (first.status, first.ok())
    assert "X-Idempotent-Replay" not in first.headers
    assert again.headers["X-Idempotent-Replay"] == "true"
    api.post("/api/agents", {"name": "other"}, key="k").refused(422, "idempotency_key_reused")


def test_a_key_belongs_to_one_caller_and_one_agent_for_a_day(api, clock):
    one, two = api.agent("one"), api.agent("two")

    replies = [one.post("/suspend", key="k"), two.post("/suspend", key="k")]
    replies.append(api.as_role("admin", "second").under("one").post("/suspend", key="k"))
    clock.advance(24 * 3600 + 1)
    replies.append(one.post("/resume", key="k"))

    assert [(reply.status, "X-Idempotent-Replay" in reply.headers) for reply in replies] == [(200, False)] * 4


def test_a_failure_does_not_use_up_its_key(api):
    api.agent()
    api.post("/api/agents", {"name": "scout"}, key="k").refused(409, "agent_exists")
    api.delete("/api/agents/scout").ok()

    assert api.post("/api/agents", {"name": "scout"}, key="k").status == 201


def test_a_running_request_holds_its_key_for_a_while_and_takes_effect_once(api, backend, clock):
    table, token = Gated(backend.table), {"role": "user", "name": "acme"}
    with closing(Service(replace(backend, table=table))) as slow, ThreadPoolExecutor(1) as pool:
        stalled = pool.submit(Api(slow.url, api.token).post, "/api/tokens", token, key="k")
        assert table.reached.wait(60)

        busy = api.post("/api/tokens", token, key="k")
        clock.advance(receipts.CLAIM_SECONDS)
        taken_over = api.post("/api/tokens", token, key="k").ok()
        table.released.set()

        busy.refused(409, "in_progress")
        assert int(busy.headers["Retry-After"]) >= 1
        stalled.result().refused(409, "in_progress")
    assert [each["id"] for each in api.get("/api/tokens").ok()["tokens"]] == [taken_over["id"]]


def test_a_body_too_large_for_lambda_goes_by_presigned_upload(client):
    padded = b'{"name": "scout"}' + b" " * 5_000_000

    assert client.transport.send("POST", "/api/agents", padded).json()["name"] == "scout"


@pytest.mark.local_only
def test_an_upload_serves_only_the_caller_who_made_it(api, client):
    upload = api.post("/api/uploads", {"size": 17}).ok()
    client.transport.upload(upload["url"], upload["headers"], b'{"name": "scout"}')
    naming = {"X-Agentkeep-Upload": upload["id"]}

    api.as_role("user").post("/api/agents", headers=naming).refused(400)
    api.post("/api/uploads", {"size": 2**30}).refused(413)
    assert api.post("/api/agents", headers=naming).ok()["name"] == "scout"


@pytest.mark.local_only
def test_an_unforeseen_fault_is_a_problem_document_that_leaks_nothing(api, backend):
    event = {"httpMethod": "GET", "path": "/api/agents", "headers": {"Authorization": f"Bearer {api.token}"}}

    answer = handle(replace(backend, table=None), {**event, "requestContext": {"requestId": "abc-123"}})

    assert answer["statusCode"] == 500
    assert "abc-123" in answer["body"]
    assert "NoneType" not in answer["body"]


@pytest.mark.local_only
def test_the_openapi_document_is_public_and_lists_the_routes(api):
    document = Api(api.url, None).get("/api/openapi.json").ok()

    assert set(document["paths"]["/api/agents/{name}"]) == {"get", "patch", "delete"}
    assert "token" in document["components"]["schemas"]["CreatedToken"]["properties"]
