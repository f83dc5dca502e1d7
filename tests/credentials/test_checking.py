"""A new credential is tried before it replaces one that is in use."""

import secrets

import pytest

from tests.support.githost import token_in
from tests.support.github_apps import key_of, pem
from tests.support.memories import Memory

pytestmark = [pytest.mark.usefixtures("hub"), pytest.mark.local_only]
slow = pytest.mark.slow

OWNERS, AGENTS, PLATFORMS = "/api/github-pat", "/api/agents/scout/github-pat", "/api/platform"


@pytest.fixture
def token(hub):
    def new(**limits):
        hub.add_user("ada", made := secrets.token_hex(12), organisations=["acme"], **limits)
        return made

    return new


@pytest.fixture
def memory(api, hub):
    hub.create()
    api.put(PLATFORMS, {"grants": [{"owner": "admin", "repo": "acme/notes", "branch_prefix": "memory/"}]}).ok()
    return Memory(api, "acme/notes")


@pytest.fixture
def used(memory, host):
    def by_a_checkout():
        memory.get()
        return token_in(host.requests[-1])

    return by_a_checkout


@pytest.mark.parametrize("route", [OWNERS, pytest.param(AGENTS, marks=slow), pytest.param(PLATFORMS, marks=slow)])
def test_a_token_that_fails_changes_nothing_and_one_that_works_replaces(api, token, used, host, route):
    api.put(route, {"pat": (old := token())}).ok()
    assert host.requests == []

    for wrong in (f"{old}x", token(read_only=True)):
        assert wrong not in api.put(route, {"pat": wrong, "check": {}}).refused(424, "check_failed")["detail"]
        assert used() == old

    assert "warnings" not in api.put(route, {"pat": (new := token()), "check": {}}).ok()
    assert used() == new
    assert host.pushes == []


@slow
def test_a_token_is_not_replaced_while_the_host_is_down(api, token, used, host):
    api.put(OWNERS, {"pat": (old := token())}).ok()
    host.fail(503, times=1)

    assert "503" in api.put(OWNERS, {"pat": token(), "check": {}}).refused(424, "check_failed")["detail"]
    assert used() == old


@slow
def test_a_first_token_is_stored_with_a_warning_since_nothing_is_lost(api, token, used):
    token()

    [warning] = api.put(OWNERS, {"pat": "mistyped", "check": {}}).ok()["warnings"]

    assert "answered 401" in warning
    assert used() == "mistyped"


@slow
def test_an_agents_first_token_must_read_but_need_not_write(api, token, used):
    api.put(OWNERS, {"pat": token()}).ok()

    api.put(AGENTS, {"pat": "mistyped", "check": {}}).refused(424, "check_failed")
    api.put(AGENTS, {"pat": (reader := token(read_only=True)), "check": {}}).ok()
    assert used() == reader


@slow
def test_only_repositories_that_would_use_it_are_tried(api, memory, token, host):
    api.put(AGENTS, {"pat": token()}).ok()
    api.put(OWNERS, {"pat": token()}).ok()

    for route, body in ((OWNERS, {}), (PLATFORMS, {}), (AGENTS, {"host": "git.example.com"})):
        api.put(route, {"pat": "untried", "check": {}} | body).ok()
    api.put(AGENTS, {"pat": "untried", "host": "git.example.com", "check": {"repo": "acme/notes"}}).refused(400)

    assert host.requests == []


@slow
def test_a_reader_needs_no_token_that_writes(api, memory, token):
    memory.configure(access="read")
    api.put(OWNERS, {"pat": token()}).ok()

    api.put(OWNERS, {"pat": token(read_only=True), "check": {}}).ok()


@slow
def test_one_repository_that_is_gone_is_only_a_warning(api, memory, token):
    api.put(OWNERS, {"pat": token()}).ok()
    Memory(api, "acme/gone", "early")

    [warning] = api.put(OWNERS, {"pat": token(), "check": {}}).ok()["warnings"]

    assert "acme/gone" in warning


@slow
@pytest.mark.parametrize("whose", [(), ("--agent", "scout"), ("--platform",)])
def test_the_command_tries_a_token_unless_it_is_forced(command, token, used, whose):
    command("credential", "set", *whose, stdin=(old := token()))

    assert "add --force" in command("credential", "set", *whose, stdin="mistyped", exits=69).stderr
    assert used() == old
    command("credential", "set", *whose, "--force", stdin="mistyped")
    assert used() == "mistyped"


@slow
def test_the_command_tries_stores_lists_and_removes_an_app(command, api, hub, token, used):
    api.put(OWNERS, {"pat": (old := token())}).ok()
    app = hub.add_app()
    storing = ("credential", "github-app", "--app-id", str(app.id))

    assert f"did not accept App {app.id}" in command(*storing, stdin=pem(key_of(1)), exits=69).stderr
    assert used() == old
    command(*storing, stdin=app.body["private_key"])
    assert used() in hub.issued
    assert f"github-app  {app.id}" in command("credential", "list").stdout
    command("credential", "github-app", "--delete")
    assert used() == old
