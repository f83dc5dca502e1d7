"""An agent's edits to its instructions wait in one of Gitea's pull requests."""

import pytest

from tests.support.work import eventually


@pytest.fixture
def agent(agent, repo):
    repo.protect("main")
    return agent.connect(repo, review_paths=["CLAUDE.md"])


def propose(agent, repo, files):
    """Save and sync, and return the one pull request that is open then."""
    agent.save(files)
    agent.git.sync()
    [pull] = repo.pulls()
    assert pull.branch == f"{agent.branch}-review"
    assert agent.command("git", "status")["proposal"] == {
        "branch": pull.branch,
        "paths": ["CLAUDE.md"],
        "url": pull.url,
    }
    assert pull.files() == ["CLAUDE.md"]
    assert repo.texts(pull.branch)["CLAUDE.md"] == files["CLAUDE.md"]
    return pull


def test_edits_share_one_pull_request_and_take_effect_when_it_is_merged(agent, repo):
    first = propose(agent, repo, {"CLAUDE.md": "Be kind.\n", "notes.md": "One\n"})
    assert propose(agent, repo, {"CLAUDE.md": "Be kind.\nBe exact.\n"}).number == first.number
    assert agent.workspace.read("CLAUDE.md") == b"Be brief.\n"
    assert repo.texts(agent.branch) == {"CLAUDE.md": "Be brief.\n", "notes.md": "One\n"}

    first.merge("squash", delete=True)
    agent.sync()
    assert agent.workspace.read("CLAUDE.md") == b"Be kind.\nBe exact.\n"
    assert agent.texts() == {"CLAUDE.md": "Be kind.\nBe exact.\n", "notes.md": "One\n"}
    assert (agent.git.status()["proposal"], repo.pulls()) == (None, [])


def test_an_edit_after_a_merge_that_kept_the_branch_gets_a_pull_request_of_its_own(agent, repo):
    first = propose(agent, repo, {"CLAUDE.md": "Be kind.\n"})
    first.merge("rebase")
    agent.sync()
    assert agent.workspace.read("CLAUDE.md") == b"Be kind.\n"
    second = propose(agent, repo, {"CLAUDE.md": "Be kind.\nBe exact.\n"})
    assert second.number != first.number
    second.merge("merge")
    agent.sync()
    assert agent.workspace.read("CLAUDE.md") == b"Be kind.\nBe exact.\n"


@pytest.mark.parametrize("how", ["close", "delete-branch"])
def test_a_rejected_edit_is_not_proposed_again_and_a_new_one_is(agent, repo, how):
    first = propose(agent, repo, {"CLAUDE.md": "Be rash.\n"})
    first.close() if how == "close" else repo.delete_branch(first.branch)
    agent.git.sync()
    eventually(lambda: first.number not in [pull.number for pull in repo.pulls()], 30)  # closed in the background
    agent.sync({"notes.md": "One\n"})
    assert agent.workspace.read("CLAUDE.md") == b"Be brief.\n"
    assert (agent.git.status()["proposal"], repo.pulls()) == (None, [])
    assert propose(agent, repo, {"CLAUDE.md": "Be kind.\n"}).number != first.number
