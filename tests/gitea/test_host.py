"""What a host does besides merging: tokens, protected branches, webhooks, and its API."""

import secrets

import pytest

from agentkeep.errors import HostDenied
from agentkeep.hosts.github import GitHub, PullRequest
from tests.gitea.server import BOT, ORGANISATION, PERSON
from tests.support.work import eventually


@pytest.fixture
def api_with(gitea, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(gitea.certificate))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return lambda token: GitHub(gitea.api_url, token, timeout=30)


def propose(github, repo, branch="a/review"):
    return github.open_pull_request(repo.name, head=branch, base="main", title="Edit", body="Why")


def test_init_creates_a_private_repository_whose_default_branch_is_not_the_agents(gitea, agent):
    agent.command("credential", "set", stdin=gitea.tokens[PERSON])
    agent.save({"notes.md": "One\n"})
    name = f"{ORGANISATION}/{agent.name}"
    made = agent.command("git", "init", name)
    assert (made["created"], made["pushed"], made["state"]) == (True, True, "green")
    assert agent.command("git", "init", name)["created"] is False

    def shown():
        return gitea.request("GET", f"/repos/{name}").ok()

    eventually(lambda: not shown()["empty"])
    assert (shown()["private"], shown()["default_branch"]) == (True, "main")


def test_work_reaches_a_protected_main_by_a_pull_request(agent, repo):
    repo.protect("main")
    with pytest.raises(AssertionError, match="protected branch"):
        repo.commit({"CLAUDE.md": "Be rash.\n"})
    agent.connect(repo).sync({"notes.md": "One\n"})
    repo.open(agent.branch).merge("merge")
    agent.sync()
    assert agent.texts() == repo.texts() == {"CLAUDE.md": "Be brief.\n", "notes.md": "One\n"}


def test_a_protected_working_branch_is_red_in_the_hosts_words_until_the_rule_goes(agent, repo, command):
    agent.connect(repo).sync({"notes.md": "One\n"})
    repo.protect("agentkeep/**")
    agent.save({"notes.md": "One\nTwo\n"})
    assert "protected branch" in command("git", "sync", "--agent", agent.name, exits=65).stderr
    status = agent.git.status()
    assert status["state"] == "red"
    assert "protected branch" in status["reason"]

    repo.call("DELETE", "/branch_protections/agentkeep%2F**")
    agent.sync()
    assert repo.texts(agent.branch)["notes.md"] == "One\nTwo\n"


def test_a_token_that_only_reads_follows_the_source_and_opens_no_pull_request(gitea, agent, repo, api_with):
    token = gitea.new_token(BOT, "read:repository")
    agent.command("credential", "set", stdin=token)
    with pytest.raises(HostDenied):
        agent.git.connect(repo.name)
    agent.connect(repo, mode="source")
    assert agent.texts() == {"CLAUDE.md": "Be brief.\n"}
    with pytest.raises(HostDenied, match=r"write:repository.*Pull requests: read and write"):
        propose(api_with(token), repo)


def test_the_hosts_webhook_starts_a_sync(agent, repo, command):
    secret = secrets.token_hex(16)
    command("credential", "webhook-secret", stdin=secret)
    agent.connect(repo, interval_seconds=7 * 86_400)
    target = {"url": f"{command.environ['AGENTKEEP_URL']}/api/webhooks/github", "content_type": "json"}
    hook = {"type": "gitea", "active": True, "events": ["push"], "config": target | {"secret": secret}}
    repo.call("POST", "/hooks", hook)
    repo.commit({"CLAUDE.md": "Be kind.\n"})
    eventually(lambda: agent.workspace.read("CLAUDE.md") == b"Be kind.\n", 30)


def test_a_pull_request_that_has_ended_keeps_its_last_head(gitea, repo, api_with):
    github = api_with(gitea.tokens[BOT])
    repo.commit({"CLAUDE.md": "Be kind.\n"}, "a/review")
    first = propose(github, repo)
    assert first == PullRequest(1, f"{gitea.url}/{repo.name}/pulls/1", "open", repo.heads()["a/review"])
    repo.pulls()[0].close()

    repo.commit({"CLAUDE.md": "Be exact.\n"}, "a/review")
    second, merged = propose(github, repo), repo.heads()["a/review"]
    repo.pulls()[0].merge()
    repo.commit({"later.md": "Later\n"}, "a/review")
    assert github.pull_request(repo.name, 1) == PullRequest(1, first.url, "closed", first.head)
    assert github.pull_request(repo.name, 2) == PullRequest(2, second.url, "merged", merged)
    assert github.pull_request(repo.name, 3) is None


def test_an_open_pull_request_is_found_behind_a_page_of_others(gitea, repo, api_with):
    github = api_with(gitea.tokens[BOT])
    repo.commit({"CLAUDE.md": "Be kind.\n"}, "a/review")
    first = propose(github, repo)
    repo.git("push", "origin", *(f"HEAD:refs/heads/other-{number}" for number in range(10)))
    for number in range(10):
        repo.open(f"other-{number}")
    assert propose(github, repo) == first
    with pytest.raises(HostDenied):
        propose(github, repo, "missing")
    repo.delete_branch("a/review")
    eventually(lambda: github.pull_request(repo.name, 1).state == "closed", 30)
