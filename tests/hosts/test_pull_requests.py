"""Pull requests, against a stand-in for GitHub on loopback."""

import json

import pytest

from agentkeep.errors import HostDenied, HostUnreachable, Invalid
from agentkeep.hosts.github import GitHub, PullRequest, github_name
from agentkeep.hosts.repository import Repository
from agentkeep.stores.settings import Settings
from tests.support.loopback import Answer

TOKEN = "token-of-dev"
BRANCH = "agentkeep/Scout/1-review"


@pytest.fixture
def repo(repo):
    repo.commit(BRANCH, {"CLAUDE.md": "Be brief.\n"}, parent=repo.head())
    return repo


@pytest.fixture
def github(hub, repo):
    hub.add_user("dev", TOKEN, organisations=["acme"])
    return client(hub, TOKEN)


def client(hub, token):
    return GitHub(hub.settings["github_api_url"], token, timeout=10)


def propose(github, name="acme/notes", **fields):
    return github.open_pull_request(name, **{"head": BRANCH, "base": "main", "title": "Edit", "body": "Why"} | fields)


def test_a_pull_request_is_opened_once_and_follows_its_branch(hub, github, repo):
    opened = propose(github)
    assert opened == PullRequest(1, f"{hub.host.url}/acme/notes/pull/1", "open", repo.head(BRANCH))
    moved = repo.commit(BRANCH, {"CLAUDE.md": "Be kind.\n"})
    assert propose(github) == github.pull_request("acme/notes", 1) == PullRequest(1, opened.url, "open", moved)
    assert [(pull.title, pull.body, pull.files()) for pull in hub.pull_requests()] == [("Edit", "Why", ["CLAUDE.md"])]
    assert github.pull_request("acme/notes", 2) is None


def test_a_lost_answer_makes_no_second_pull_request(hub, github):
    hub.answer_next("lose-answer")
    with pytest.raises(HostUnreachable):
        propose(github)
    assert propose(github).number == len(hub.pull_requests()) == 1


@pytest.mark.parametrize("how", ["squash", "rebase", "merge"])
def test_a_merged_one_keeps_the_head_that_was_merged(hub, github, repo, how):
    opened = propose(github)
    repo.commit("main", {"other.md": "Other\n"})
    merged = hub.pull_requests()[0].merge(how)
    repo.commit(BRANCH, {"later.md": "Later\n"})
    assert github.pull_request("acme/notes", 1) == PullRequest(1, opened.url, "merged", opened.head)
    assert set(repo.files()) == {"README.md", "CLAUDE.md", "other.md"}
    assert (opened.head in [commit.id for commit in repo.log()]) == (how == "merge")
    assert repo.revert(merged) == repo.head()
    assert set(repo.files()) == {"README.md", "other.md"}


def test_after_one_is_closed_another_can_be_opened(hub, github, repo):
    opened = propose(github)
    hub.pull_requests()[0].close()
    repo.commit(BRANCH, {"later.md": "Later\n"})
    assert github.pull_request("acme/notes", 1) == PullRequest(1, opened.url, "closed", opened.head)
    assert propose(github).number == propose(github).number == 2


def test_deleting_the_branch_closes_it_for_good(github, repo):
    opened = propose(github)
    last = repo.commit(BRANCH, {"later.md": "Later\n"})
    repo.delete_branch(BRANCH)
    repo.commit(BRANCH, {"new.md": "New\n"}, parent=repo.head())
    assert github.pull_request("acme/notes", 1) == PullRequest(1, opened.url, "closed", last)


def test_only_a_request_between_the_same_branches_of_the_same_repository_counts(hub, github):
    """Gitea answers 409, and lists those of every branch and fork."""
    opened, own = propose(github), hub.pull_requests()[0].document()
    others = [
        own | {"number": 7, "head": own["head"] | {"repo": {"full_name": "stranger/notes"}}},
        own | {"number": 8, "head": own["head"] | {"ref": "other"}},
        own | {"number": 9, "base": {"ref": "release"}},
        own | {"number": 10, "head": own["head"] | {"repo": None}},
    ]
    hub.answer_next(Answer(409, b'{"message": "pull request already exists for these targets"}'), "POST")
    hub.answer_next(Answer(200, json.dumps(others).encode()), "GET")
    hub.answer_next(Answer(200, json.dumps([own]).encode()), "GET")
    assert propose(github) == opened
    assert "page=2" in hub.requests[-1].path


def test_long_texts_are_cut_to_what_github_takes(hub, github):
    propose(github, title="Two\nlines " + "x" * 300, body="y" * 70_000)
    [pull] = hub.pull_requests()
    assert (pull.title, pull.body) == ("Two lines " + "x" * 245, "y" * 65_536)


def test_a_branch_with_nothing_new_or_no_branch_is_refused(github, repo):
    repo.merge(BRANCH, "merge")
    with pytest.raises(HostDenied, match="No commits between"):
        propose(github)
    with pytest.raises(HostDenied, match="Both branches must exist"):
        propose(github, head="missing")


def test_a_refusal_names_the_missing_permission(hub, github):
    propose(github)
    hub.add_user("dev", "contents-only", organisations=["acme"], pull_requests=False)
    hub.add_user("stranger", "of-a-stranger")
    for token in ("contents-only", "of-a-stranger"):
        with pytest.raises(HostDenied, match='"Pull requests: read and write"'):
            propose(client(hub, token))
    with pytest.raises(HostDenied, match='"Pull requests: read"'):
        client(hub, "contents-only").pull_request("acme/notes", 1)
    with pytest.raises(HostDenied, match="agentkeep credential set"):
        propose(client(hub, None))


def test_a_renamed_repository_and_a_bad_name_are_refused(hub, github):
    hub.repo_settings("acme/notes").renamed = True
    with pytest.raises(HostDenied, match="renamed"):
        propose(github)
    with pytest.raises(Invalid):
        propose(github, "acme/notes/issues")


@pytest.mark.parametrize("change", [{"html_url": "javascript:void(0)"}, {"head": {"sha": "main"}}, {"state": "odd"}])
def test_an_answer_that_is_no_pull_request_is_not_believed(hub, github, change):
    propose(github)
    hub.answer_next(Answer(200, json.dumps(hub.pull_requests()[0].document() | change).encode()))
    with pytest.raises(HostUnreachable, match="not one of GitHub's API"):
        github.pull_request("acme/notes", 1)


ENTERPRISE = {"github_url": "https://git.example.test/", "github_api_url": "https://git.example.test/api/v3"}


@pytest.mark.parametrize(
    ("url", "settings", "name"),
    [
        ("https://github.com/acme/notes.git", {}, "acme/notes"),
        ("https://git.example.test/acme/notes.git", ENTERPRISE, "acme/notes"),
        ("https://github.com/acme/notes.git", ENTERPRISE, None),
        ("https://git.example.test/acme/notes.git", {}, None),
        ("https://git.example.test:8443/acme/notes.git", ENTERPRISE, None),
        ("https://git.example.test/acme/notes.git", {"github_url": ENTERPRISE["github_url"]}, None),
        ("https://github.com/acme/notes.git", {"github_api_url": ENTERPRISE["github_api_url"]}, None),
        ("https://github.com/acme/notes.wiki.git", {}, None),
        ("/acme/notes", {}, None),
    ],
)
def test_a_repository_has_a_name_only_at_its_own_hosts_api(url, settings, name):
    assert github_name(Repository(url=url, github="acme/notes"), Settings(**settings)) == name
