import pytest

from agentkeep.agents import credentials, registry, storage
from agentkeep.stores.table import ANY, Key, Put
from tests.support.work import settle


def test_a_new_agent_is_running_with_the_default_memory(api):
    agent = api.post("/api/agents", {"name": "scout", "repo": "acme/notes"}).ok()

    assert (agent["name"], agent["status"], agent["storage_bytes"], agent["owner"]) == ("scout", "running", 0, "admin")
    assert [memory["branch"] for memory in agent["memories"]] == ["memory/default"]
    assert api.get("/api/agents/scout").ok() == agent
    api.post("/api/agents", {"name": "scout"}).refused(409, "agent_exists")


@pytest.mark.local_only
def test_a_name_must_be_fit_for_urls_and_branches(api):
    for name in ["", "a/b", "..", "a..b", "-a", "a.lock", "a.", "a b", "é", "a\n", "x" * 65]:
        api.post("/api/agents", {"name": name}).refused(400, "bad_agent_name")


def test_an_owner_sees_only_its_own_agents_through_any_of_its_tokens(api):
    acme, other = api.as_role("user", "acme"), api.as_role("user", "acme-corp")
    acme.agent("one")
    other.agent("two")

    assert [agent["name"] for agent in api.as_role("user", "acme").get("/api/agents").ok()["agents"]] == ["one"]
    assert [agent["name"] for agent in api.get("/api/agents").ok()["agents"]] == ["one", "two"]
    acme.get("/api/agents/two").refused(404, "agent_not_found")
    acme.delete("/api/agents/two").refused(404, "agent_not_found")


def test_agents_come_in_pages(api):
    for name in "cab":
        api.agent(name)

    first = api.get("/api/agents", limit=2).ok()
    second = api.get("/api/agents", limit=2, cursor=first["next"]).ok()

    assert [agent["name"] for agent in first["agents"] + second["agents"]] == ["a", "b", "c"]
    assert second["next"] is None


def test_a_renamed_agent_keeps_its_id_branch_and_tokens(api):
    before = api.agent("old", profile="gh-aw").get("").ok()
    own = api.as_role("agent", agent="old")
    api.agent("taken")

    api.patch("/api/agents/old", {"name": "taken"}).refused(409, "agent_exists")
    api.patch("/api/agents/old", {"name": "new"}).ok()

    after = own.get("/api/agents/new").ok()
    assert (after["id"], after["memories"]) == (before["id"], before["memories"])
    api.get("/api/agents/old").refused(404)


def test_deleting_an_agent_erases_its_data_and_frees_its_name(api, backend):
    api.agent().put("/github-pat", {"pat": "a-credential"}).ok()
    api.put("/api/agents/scout/github-pat", {"pat": "a-credential", "host": "git.example.com"}).ok()
    old, old_token = registry.by_name(backend, "scout"), api.as_role("agent", agent="scout")
    (marker,) = credentials.markers(backend, [credentials.of_agent(old.id)])
    backend.table.transact(Put(Key(old.partition("chat"), "row"), {}, ANY), *storage.counted(old.id, 4))
    backend.objects.put(f"{old.prefix}object", b"data")

    api.delete("/api/agents/scout").ok()
    new = api.agent().get("").ok()
    settle(backend)

    assert new["id"] != old.id
    old_token.get("/api/agents/scout").refused(404)
    assert list(backend.table.query(old.partition("chat"))) == list(backend.objects.scan(old.prefix)) == []
    assert [backend.secrets.get(entry.name) for entry in marker.entries] == [None, None]
    assert backend.table.get(marker.key) is None
    assert storage.of_instance(backend) == 0


def test_an_idle_agent_is_suspended_and_can_resume_itself(api, backend, clock):
    agent = api.agent(idle_seconds=3600)
    own = api.as_role("agent", agent="scout").under("scout")

    clock.advance(3000)
    agent.delete("/github-pat").ok()
    clock.advance(3000)
    settle(backend)
    assert agent.get("").ok()["status"] == "running"

    clock.advance(700)
    settle(backend)
    assert agent.get("").ok()["status"] == "suspended"
    assert own.post("/resume").ok()["status"] == "running"
    own.post("/suspend").refused(403)


@pytest.mark.local_only
@pytest.mark.parametrize(
    ("repo", "code"),
    [
        ("notes", "bad_repo"),
        ("git@example.com:acme/notes.git", "bad_repo"),
        ("https://user:hunter2@github.com/acme/notes", "bad_repo"),
        ("http://github.com/acme/notes", "bad_repo"),
        ("https://github.com/acme/../other/notes", "bad_repo"),
        ("https://example.com/acme/notes", "host_not_allowed"),
        ("https://github.com.example.com/acme/notes", "host_not_allowed"),
    ],
)
def test_a_bad_repository_is_refused_without_being_repeated(api, repo, code):
    problem = api.post("/api/agents", {"name": "scout", "repo": repo}).refused(422, code)

    assert "hunter2" not in problem["detail"]


@pytest.mark.local_only
@pytest.mark.settings(git_hosts=("github.com",))
def test_a_list_of_hosts_replaces_the_defaults(api, host):
    api.post("/api/agents", {"name": "scout", "repo": host.create().url}).refused(422, "host_not_allowed")

    assert host.requests == []


def test_only_an_admin_of_the_local_service_may_name_a_path(api, backend_kind, tmp_path):
    agent = {"name": "scout", "repo": str(tmp_path)}

    assert api.as_role("user").post("/api/agents", agent).status == {"local": 403, "aws": 422}[backend_kind]
    assert api.post("/api/agents", agent).status == {"local": 201, "aws": 422}[backend_kind]
