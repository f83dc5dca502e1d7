"""One token for each host: storing, listing and removing them."""

import base64
import json
import secrets

import pytest

from agentkeep.agents import credentials, registry
from agentkeep.rules.hosts import Credential, host_of
from agentkeep.stores.table import ANY, Key, Put
from tests.support.githost import GitHost
from tests.support.memories import Memory


def listed(api):
    return [(each["scope"], each["agent"], each["host"]) for each in api.get("/api/credentials").ok()["credentials"]]


def guarded(host):
    """Make the host demand a new token, and give the body that stores it."""
    host.require_token(pat := secrets.token_hex(12))
    return {"pat": pat, "host": host_of(host.url)}


@pytest.mark.parametrize(
    "route",
    [
        "/api/github-pat",
        pytest.param("/api/agents/scout/github-pat", marks=pytest.mark.slow),
        pytest.param("/api/platform", marks=pytest.mark.slow),
    ],
)
def test_a_credential_for_a_second_host_leaves_the_first(api, host, tmp_path, route):
    with GitHost(tmp_path / "other") as other:
        first, second = host.create().url, other.create().url
        memory = Memory(api, first)
        grants = [{"owner": "admin", "repo": url, "branch_prefix": ""} for url in (first, second)]
        api.put("/api/platform", {"grants": grants}).ok()

        for each in (host, other):
            api.put(route, guarded(each)).ok()

        assert memory.save({"a.md": "a\n"}).ok()["pushed"]
        memory.agent.patch("", {"repo": second}).ok()
        assert memory.save({"b.md": "b\n"}).ok()["pushed"]


def test_a_delete_removes_one_hosts_token_or_all_of_them(api, backend):
    for name in ("a.example", "b.example", "c.example"):
        api.put("/api/github-pat", {"pat": "testing", "host": name}).ok()
        api.put("/api/platform", {"pat": "testing", "host": name}).ok()
    markers = credentials.markers(backend, [credentials.of_owner("admin"), credentials.PLATFORM])

    assert api.delete("/api/github-pat", host="B.example:443").ok() == {"host": None, "removed": ["b.example"]}
    assert api.put("/api/platform", {"pat": None, "host": "a.example"}).ok()["has_pat"]
    assert [host[0] for *_, host in listed(api)] == ["a", "c", "b", "c"]

    assert api.delete("/api/github-pat").ok()["removed"] == ["a.example", "c.example"]
    assert not api.put("/api/platform", {"pat": None}).ok()["has_pat"]
    assert listed(api) == []
    assert [backend.secrets.get(entry.name) for marker in markers for entry in marker.entries] == [None] * 6


@pytest.mark.local_only
def test_each_owner_lists_only_its_own_and_no_secret(api):
    ada, bo, pat = api.as_role("user", "ada"), api.as_role("user", "bo"), secrets.token_hex(12)
    ada.put("/api/github-pat", {"pat": pat}).ok()
    for name in ("one", "two"):
        ada.agent(name).put("/github-pat", {"pat": pat, "host": "bitbucket.org", "username": "ada"}).ok()
    api.put("/api/platform", {"pat": pat}).ok()

    agents = [("agent", "one", "bitbucket.org"), ("agent", "two", "bitbucket.org")]
    assert listed(ada) == [("owner", None, "github.com"), *agents]
    assert listed(bo) == []
    assert listed(api) == [("platform", None, "github.com"), *agents]
    last = ada.get("/api/credentials", cursor=ada.get("/api/credentials", limit=1).ok()["next"]).ok()
    assert [(each["agent"], each["username"]) for each in last["credentials"]] == [("two", "ada")]
    assert pat.encode() not in ada.get("/api/credentials").body


@pytest.mark.slow
@pytest.mark.local_only
@pytest.mark.parametrize("role", ["user", "admin"])
def test_credential_show_lists_mine(command, api, role):
    mine = {"AGENTKEEP_TOKEN": api.as_role(role, "ada").token}
    command("credential", "set", stdin="testing\n", **mine)
    command("credential", "set", "--host", "bitbucket.org", "--username", "ada-l", stdin="testing\n", **mine)

    for verb in ("show", "list"):
        rows = [line.split() for line in command("credential", verb, **mine).stdout.splitlines()]
        assert [row[0] for row in rows[1:3]] == ["bitbucket.org", "github.com"]
        assert "ada-l" in rows[1]
    command("credential", "delete", "--host", "github.com", **mine)
    assert [each["host"] for each in command.json("credential", "list", **mine)] == ["bitbucket.org"]


def test_a_token_in_the_first_format_works_beside_new_ones_until_it_is_replaced_or_removed(api, backend, host):
    memory, old = Memory(api, host.create().url), guarded(host)
    name = credentials.of_agent(registry.by_name(backend, "scout").id)
    backend.secrets.put(name, json.dumps({"format": 1, "host": old["host"], "token": old["pat"]}))
    marker = {"format": 1, "name": name, "host": old["host"]}
    backend.table.transact(Put(Key(f"credential#{name}", "credential"), marker, ANY))

    memory.agent.put("/github-pat", {"pat": "testing", "host": "git.example.com"}).ok()
    memory.get().ok()
    assert listed(api) == [("agent", "scout", old["host"]), ("agent", "scout", "git.example.com")]
    memory.agent.put("/github-pat", guarded(host)).ok()
    memory.get().ok()
    memory.agent.delete("/github-pat").ok()
    assert backend.secrets.get(name) is None


@pytest.mark.local_only
def test_a_401_names_the_user_name_option_and_a_user_name_is_sent(api, host):
    memory, body = Memory(api, host.create().url), guarded(host)
    api.put("/api/github-pat", body | {"pat": "testing"}).ok()
    assert "--username" in memory.get().refused(424, "git_host_denied")["detail"]

    api.put("/api/github-pat", body | {"username": "ada:l"}).refused(400)
    api.put("/api/github-pat", body | {"username": "ada@example.com"}).ok()
    memory.get().ok()

    assert base64.b64decode(host.requests[-1].authorization.split()[1]).decode() == f"ada@example.com:{body['pat']}"


def test_bitbucket_gets_the_user_name_for_its_kind_of_token():
    assert Credential("mine", "testing", "bitbucket.org").login == "x-token-auth"
    assert Credential("mine", "ATAT" + "testing", "bitbucket.org").login == "x-bitbucket-api-token-auth"
    assert Credential("mine", "testing", "bitbucket.org", "ada").login == "ada"


@pytest.mark.slow
@pytest.mark.local_only
def test_at_the_limit_a_token_can_be_replaced_but_not_added(api):
    for number in range(credentials.MAX_CREDENTIALS):
        api.put("/api/github-pat", {"pat": "testing", "host": f"{number}.example"}).ok()

    api.put("/api/github-pat", {"pat": "testing"}).refused(413, "too_many_credentials")
    api.put("/api/github-pat", {"pat": "another", "host": "0.example"}).ok()
