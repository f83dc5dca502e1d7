import pytest

from agentkeep.mirror.due_index import oldest_unpushed_seconds
from agentkeep.sync.binding import POLL
from agentkeep.sync.health.events import red_agents
from agentkeep.sync.setup.index import Subscriber, subscribers_of, topic_of
from tests.support.synced import SyncedAgent
from tests.support.work import settle


def use_token(agent, host, token):
    agent.api.put("/github-pat", {"pat": token, "host": host.url.removeprefix("http://")}).ok()


def test_connecting_checks_access_and_does_not_sync(unbound, repo, backend):
    assert (unbound.status()["state"], unbound.status()["connected"]) == ("gray", False)
    unbound.api.get("/git").refused(404, "not_connected")
    unbound.api.post("/git/sync").refused(409, "not_connected")
    unbound.save({"a.md": "a\n"})

    connection = unbound.api.put("/git", {"repo": repo.url, "mode": "working-branch"}).ok()
    settle(backend)

    defaults = {"source_branch": "main", "auto_sync": True, "interval_seconds": 900, "freeze_schedules": False}
    assert defaults.items() <= connection.items()
    assert unbound.api.get("/git").ok() == connection
    assert (unbound.status()["state"], repo.branches(), list(unbound.files())) == ("gray", ["main"], ["a.md"])


@pytest.mark.local_only
def test_settings_change_without_losing_what_was_agreed(agent, repo, host):
    agent.save({"a.md": "a\n"})
    agent.sync()
    agent.save({"a.md": "edited\n"})

    agent.api.put("/git", {"repo": repo.url, "freeze_schedules": True}).ok()
    host.requests.clear()
    changed = agent.api.patch("/git", {"interval_seconds": 60}).ok()

    assert not host.requests
    assert [changed[name] for name in ("auto_sync", "freeze_schedules", "interval_seconds")] == [False, True, 60]
    assert agent.sync()["committed"] == ["a.md"]


def test_a_credential_that_cannot_write_is_refused_and_if_revoked_later_is_red(unbound, repo, host):
    host.require_token("secret-one", read_only=True)
    use_token(unbound, host, "secret-one")
    unbound.api.put("/git", {"repo": repo.url}).refused(424, "git_host_denied")
    assert not unbound.status()["connected"]

    host.require_token("secret-one")
    unbound.connect(repo).sync()
    host.require_token("secret-one", read_only=True)
    unbound.save({"a.md": "a\n"})
    unbound.api.post("/git/sync").refused(424, "git_host_denied")

    status = unbound.status()
    assert (status["state"], "403" in status["reason"], "secret-one" in str(status)) == ("red", True, False)


@pytest.mark.local_only
@pytest.mark.parametrize(
    ("fields", "status", "code"),
    [
        ({"branch": "main"}, 422, "default_branch"),
        ({"branch": "main", "source_branch": "other"}, 422, "default_branch"),
        ({"branch": "a..b"}, 422, "bad_branch"),
        ({"source_branch": "mian"}, 422, "branch_missing"),
        ({"mode": "source", "source_branch": "mian"}, 422, "branch_missing"),
        ({"mode": "source", "branch": "own"}, 422, "bad_config"),
        ({"interval_seconds": 0}, 400, "invalid_request"),
        ({"mode": "mirror"}, 400, "invalid_request"),
    ],
)
def test_a_wrong_connection_is_refused(unbound, repo, fields, status, code):
    repo.commit("other", {}, parent=repo.head())
    unbound.api.put("/git", {"repo": repo.url, **fields}).refused(status, code)


@pytest.mark.local_only
@pytest.mark.settings(sync_branch_prefix="bots/")
@pytest.mark.parametrize(("named", "pushed"), [("trunk", "trunk"), ("master", "main")])
def test_the_source_is_the_default_branch_and_the_prefix_a_setting(unbound, host, named, pushed):
    repo = host.create(default_branch=named)
    repo.commit(pushed, {"a.md": "a\n"})
    assert unbound.connect(repo).status()["source_branch"] == pushed
    assert unbound.branch.startswith("bots/scout/")


def test_a_branch_has_one_owner_and_can_be_adopted_once_it_is_free(agent, repo, backend, api):
    agent.save({"a.md": "a\n"})
    head = agent.sync()["commit"]
    heir = SyncedAgent(backend, api, "heir")
    heir.api.put("/git", {"repo": repo.url, "branch": agent.branch}).refused(409, "branch_taken")

    agent.api.delete("/git").ok()

    assert heir.connect(repo, branch=agent.branch).sync()["commit"] == head
    assert heir.files() == agent.files()


def test_connecting_elsewhere_starts_afresh_and_keeps_the_files(agent, repo, host, backend):
    agent.save({"a.md": "a\n"})
    agent.sync()
    other = host.create("acme/other", {"b.md": "b\n"})

    assert agent.connect(other).status()["state"] == "gray"
    agent.sync()
    settle(backend)

    assert other.files(agent.branch).keys() == {".gitignore", "README.md", "a.md", "b.md"}
    assert len({info.key.split("/")[1] for info in backend.objects.scan("mirrors/")}) == 1


@pytest.mark.parametrize("path", ["/git", ""])
def test_disconnecting_or_deleting_leaves_only_the_branch(agent, repo, backend, path):
    head = agent.sync()["commit"]
    agent.save({"a.md": "a\n"})
    repo.reject("closed for the day")
    agent.api.post("/git/sync").refused(422)
    settle(backend)
    assert (red_agents(backend), oldest_unpushed_seconds(backend) > 0) == (1, True)

    agent.api.delete(path).ok()
    settle(backend)
    settle(backend)

    assert (red_agents(backend), oldest_unpushed_seconds(backend), repo.head(agent.branch)) == (0, 0, head)
    assert list(backend.objects.scan("mirrors/")) == []
    assert list(Subscriber.query(backend.table, subscribers_of(topic_of(repo.url, "main")))) == []
    assert backend.table.get(agent.record.job(POLL).key) is None


@pytest.mark.local_only
def test_an_agent_may_sync_and_pull_and_a_viewer_only_look(agent, repo, api):
    itself, viewer = (api.as_role(role, agent="scout").under("scout") for role in ("agent", "viewer"))
    for verb in ("sync", "pull"):
        itself.post(f"/git/{verb}").ok()
        viewer.post(f"/git/{verb}").refused(403)
    for method, path in [("PUT", ""), ("PATCH", ""), ("DELETE", ""), ("POST", "/resolve"), ("POST", "/initialize")]:
        itself.request(method, f"/git{path}", {}).refused(403)
    viewer.get("/git/conflict").refused(403)
    assert viewer.get("/git/status").ok()["commit"] == viewer.get("/git/log").ok()["commits"][0]["id"]


@pytest.mark.local_only
def test_only_an_admin_may_connect_a_path(unbound, repo, api):
    api.as_role("user", "dana").agent("hers").put("/git", {"repo": str(repo.path)}).refused(403)
    branch = unbound.api.put("/git", {"repo": str(repo.path)}).ok()["branch"]
    assert unbound.sync()["commit"] == repo.head(branch)
