"""Which credential reaches which host."""

import secrets

import pytest

from agentkeep.hosts.repository import parse_repository
from tests.support.githost import GitHost, token_in
from tests.support.memories import Memory

pytestmark = pytest.mark.usefixtures("hub")


@pytest.fixture
def tokens(hub):
    made = {name: secrets.token_hex(12) for name in ("agent", "owner", "platform")}
    for name, token in made.items():
        hub.add_user(name, token, organisations=["acme"])
    return made


def test_an_agents_credential_comes_before_its_owners_and_then_the_platforms(api, hub, host, tokens):
    hub.create("acme/notes", private=True)
    owner = api.as_role("user", "team")
    memory = Memory(owner, "acme/notes")
    grant = {"owner": "team", "repo": "acme/notes", "branch_prefix": "memory/"}

    def used():
        host.requests.clear()
        assert memory.save({"a.md": secrets.token_hex(4)}).ok()["pushed"]
        return {token_in(request) for request in host.requests}

    api.put("/api/platform", {"pat": tokens["platform"]}).ok()
    for near_miss in ({"owner": "tea"}, {"repo": "acme/other"}, {"branch_prefix": "agents/"}):
        api.put("/api/platform", {"grants": [grant | near_miss]}).ok()
        memory.get().refused(424, "git_host_denied")
    api.put("/api/platform", {"grants": [grant]}).ok()
    assert used() == {tokens["platform"]}
    owner.put("/api/github-pat", {"pat": tokens["owner"]}).ok()
    assert used() == {tokens["owner"]}
    memory.agent.put("/github-pat", {"pat": tokens["agent"]}).ok()
    assert used() == {tokens["agent"]}


@pytest.mark.local_only
def test_a_credential_goes_only_to_the_host_that_it_was_stored_for(api, host, hub):
    memory = Memory(api, hub.create("acme/notes", private=False).url)
    memory.agent.put("/github-pat", {"pat": secrets.token_hex(12), "host": "git.example.com"}).ok()

    memory.save({"a.md": "a\n"}).ok()

    assert {request.authorization for request in host.requests} == {None}


def test_access_that_is_taken_away_is_an_error_although_the_mirror_has_the_files(api, hub, tokens):
    hub.create("acme/notes", private=True)
    memory, wrong = Memory(api, "acme/notes"), secrets.token_hex(12)
    api.put("/api/github-pat", {"pat": tokens["owner"]}).ok()
    memory.save({"a.md": "a\n"}).ok()

    api.put("/api/github-pat", {"pat": wrong}).ok()

    for route in ("", "/log", "/files"):
        assert wrong not in memory.get(route).refused(424, "git_host_denied")["detail"]


@pytest.mark.local_only
def test_a_public_repository_is_a_warning_and_github_is_asked_once(api, hub, tokens):
    hub.create("acme/open", private=False)
    hub.create("acme/closed", private=True)
    api.put("/api/github-pat", {"pat": tokens["owner"]}).ok()

    public, private = (Memory(api, f"acme/{name}", name, description="x") for name in ("open", "closed"))

    assert "acme/open is public" in public.applied["warnings"][0]
    assert public.get().ok()["warnings"] == public.applied["warnings"]
    assert private.get().ok()["warnings"] == []
    assert len(hub.requests) == 2


def test_the_advice_for_a_host_that_is_not_github_stores_a_credential_that_is_sent_there(api, host):
    with GitHost(host.root / "other") as other:
        other.require_token(token := secrets.token_hex(12))
        memory = Memory(api, other.create().url)
        advised = memory.get().refused(424, "git_host_denied")["detail"].splitlines()[0].rpartition(" --host ")[2]

        api.put("/api/github-pat", {"pat": token, "host": advised}).ok()
        assert memory.get().ok()["files"] == {}


def test_an_agent_is_deleted_only_once_the_push_that_needs_its_credential_had_its_time(api, hub, host, tokens):
    hub.create("acme/notes", private=True)
    memory = Memory(api, "acme/notes")
    memory.agent.put("/github-pat", {"pat": tokens["agent"]}).ok()
    memory.get().ok()
    host.fail(503, times=1, only="push")
    commit = memory.send({"a.md": "last words"}, None).ok()["commit"]

    memory.agent.delete("").ok()
    assert host.repo("acme/notes").head("memory/default") == commit


@pytest.mark.local_only
@pytest.mark.settings(github_url="http://127.0.0.1:80")
def test_a_credential_is_stored_for_githubs_host_as_its_repositories_name_it(api, backend):
    stored = api.put("/api/github-pat", {"pat": "testing"}).ok()

    assert stored["host"] == parse_repository("acme/notes", backend.settings).host
