"""Knowing another agent's ids gives nothing: each is tried under the caller's own agent."""

import hashlib
from urllib.parse import urljoin

import pytest

from agentkeep.api.app import all_routes
from tests.support.api import Api
from tests.support.memories import wire
from tests.support.populated import populate

OWNED_IDS = ("held_id", "snapshot_id", "lease_id", "export_id", "operation_id", "schedule", "session_id", "token_id")
BODIES = {
    "upload_pack": {"number": 0, "size": 1, "sha256": "0" * 64},
    "download_packs": {"packs": []},
    "commit_save": {"changes": ["file", 0o644, 0, 0, hashlib.sha256().hexdigest(), None, "", 1]},
    "append_to_session": {"messages": [{"role": "user", "content": "Mine now."}]},
    "set_session_summary": {"summary": "Mine now."},
    "hold_change": {"base": None, "files": wire({"mine.md": "Mine.\n"}), "memory": "default", "reason": "Mine."},
    "put_checkpoint": {"base": None, "files": wire({"mine.md": "Mine.\n"}), "memory": "default"},
}
# Two make the caller's own held change under that id; the last two take an unknown lease as one that has ended.
HARMLESS = ("put_checkpoint", "hold_change", "decide_save", "release_lease")


@pytest.fixture
def ada(api):
    return api.as_role("user", "ada")


@pytest.fixture
def bob(api):
    return api.as_role("user", "bob")


@pytest.fixture
def scout(ada, host):
    """Each agent numbers its own snapshots, so this one gets a number that its rival has not reached."""
    scout = populate(ada, host.create("ada/notes"))
    scout.ids["snapshot_id"] = scout.api.put("/files", b"More.", path="data/more.txt").ok()["snapshot"]
    return scout


@pytest.fixture
def rival(bob, host):
    return populate(bob, host.create("bob/notes"), "rival")


def put(api, target, content):
    return Api(urljoin(api.url, target["url"]), None).put("", content, headers=target["headers"])


def test_no_route_takes_another_agents_id(ada, bob, scout, rival):
    routes = [route for route in all_routes() if any(f"{{{name}}}" in route.path for name in OWNED_IDS)]
    reads = [scout.path(route.path) for route in routes if route.method == "GET" and "exports" not in route.path]
    before = [ada.get(path).body for path in reads]

    last = {name: place for place, name in enumerate(HARMLESS, 1)}
    for route in sorted(routes, key=lambda route: last.get(route.function.__name__, 0)):
        name = route.function.__name__
        reply = bob.request(route.method, scout.path(route.path, name="rival"), BODIES.get(name))
        if name in HARMLESS:
            reply.ok()
        else:
            assert reply.json.get("code", "").endswith(("_not_found", "lease_ended")), (route.path, reply.body)

    assert [ada.get(path).body for path in reads] == before
    scout.api.post(scout.path("/workspace/leases/{lease_id}/downloads"), {"packs": []}).ok()
    scout.api.get(scout.path("/data/exports/{export_id}")).ok()


@pytest.mark.slow
def test_no_parameter_takes_another_agents_snapshot_or_commit(scout, rival):
    snapshot, commit = scout.ids["snapshot_id"], scout.commit
    replies = [
        rival.api.get("/files", path="data/work.txt", snapshot=snapshot),
        rival.api.get("/workspace/entries", snapshot=snapshot),
        rival.api.get(rival.path("/snapshots/{snapshot_id}/diff"), since=snapshot),
        rival.api.post("/workspace/leases", {"snapshot": snapshot}),
        rival.api.post("/data/export", snapshot=snapshot),
        rival.api.get("/memories/default", since=commit),
        rival.api.get("/memories/default/file", path="scout.md", commit=commit),
        rival.api.get("/memories/default/files", commit=commit),
        rival.api.get("/memories/default/diff", commit=commit),
        rival.api.get("/memories/default/diff", base=commit),
        rival.api.post("/memories/default/revert", {"commit": commit}),
        rival.api.post("/memories/default/commits", {"base": commit, "files": wire({"a.md": "a"})}),
    ]
    assert [reply.body for reply in replies if reply.status not in (404, 409)] == []


def test_a_lease_gives_no_url_for_another_agents_pack(api, scout, rival):
    pack = scout.api.post("/workspace/leases").ok()["root"][5][2]

    def download(agent):
        located = agent.api.post(agent.path("/workspace/leases/{lease_id}/downloads"), {"packs": [pack]}).ok()
        return Api(urljoin(api.url, located["downloads"][pack]["url"]), None).get("").status

    assert (download(scout), download(rival)) == (200, 404)


@pytest.mark.slow
@pytest.mark.local_only
def test_a_presigned_url_opens_one_object_for_one_method_and_for_a_time(api, scout, rival, clock):
    url = urljoin(api.url, rival.api.get(rival.path("/data/exports/{export_id}")).ok()["url"])
    assert Api(url, None).get("").status == 200
    assert Api(url.replace(rival.ids["export_id"], scout.ids["export_id"]), None).get("").status == 403
    assert Api(url, None).put("", b"x").status == 403
    clock.advance(3601)
    assert Api(url, None).get("").status == 403


def test_an_uploaded_body_is_only_for_whoever_uploaded_it(api, ada, bob):
    scout, rival = ada.agent(), bob.agent("rival")
    target = ada.post("/api/uploads", {"size": 6}).ok()
    assert put(api, target, b"Ada's.").status == 200
    uploaded = {"X-Agentkeep-Upload": target["id"]}
    rival.put("/files", headers=uploaded, path="taken").refused(400)
    ada.as_role("agent", "ada", "scout").under("scout").put("/files", headers=uploaded, path="taken").refused(400)
    scout.put("/files", headers=uploaded, path="kept").ok()


def test_an_idempotency_key_replays_nothing_to_another_caller(ada, bob):
    ada.agent()
    request = {"role": "agent", "name": "worker", "agent": "scout"}
    ada.post("/api/tokens", request, key="one").ok()
    bob.post("/api/tokens", request, key="one").refused(404)


def test_an_agents_token_does_not_reach_its_owners_export(ada, scout):
    ada.as_role("agent", agent="scout").get(scout.path("/api/operations/{operation_id}")).refused(404)


def test_a_token_follows_its_agent_and_not_the_name(ada, bob):
    ada.agent()
    token = ada.as_role("agent", agent="scout")
    ada.patch("/api/agents/scout", {"name": "renamed"}).ok()
    bob.agent("scout")
    token.get("/api/agents/scout").refused(404)
    token.get("/api/agents/renamed").ok()
    ada.delete("/api/agents/renamed").ok()
    ada.agent("renamed")
    assert token.get("/api/agents/renamed").status in (401, 404)


def test_another_owners_copy_of_a_private_repository_is_out_of_reach(ada, bob, host):
    repo, pat = host.create(), "only-" + "for-ada"
    host.require_token(pat)
    ada.put("/api/github-pat", {"pat": pat, "host": host.url.removeprefix("http://")}).ok()
    commit = populate(ada, repo).commit
    rival = bob.agent("rival", repo=repo.url)
    rival.get("/memories/default").refused(424)
    host.fail(503)
    for reply in (rival.get("/memories/default"), rival.get("/memories/default/file", path="scout.md", commit=commit)):
        assert reply.status >= 400
