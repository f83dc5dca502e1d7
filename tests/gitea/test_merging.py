"""People merge the agent's branch with Gitea's own buttons, while the agent goes on working."""

import pytest


@pytest.mark.parametrize("delete", [False, True], ids=["kept", "deleted"])
@pytest.mark.parametrize("how", ["squash", "rebase", "merge"])
def test_the_second_pull_request_lists_only_new_work(agent, repo, how, delete):
    agent.connect(repo)
    agent.sync({"notes.md": "One\n", "draft.md": "Draft\n"}, "First")
    agent.sync({"notes.md": "One\nTwo\n", "done.md": "Done\n"}, "Second")
    repo.commit({"CLAUDE.md": "Be kind.\n"})
    repo.open(agent.branch).merge(how, delete)

    agent.sync({"notes.md": "One\nTwo\nThree\n", "draft.md": None}, "Third")
    expected = {"CLAUDE.md": "Be kind.\n", "notes.md": "One\nTwo\nThree\n", "done.md": "Done\n"}
    assert agent.texts() == expected

    second = repo.open(agent.branch)
    assert second.files() == ["draft.md", "notes.md"]
    if delete:
        assert second.commits() == ["Third"]
    elif how == "rebase":  # git would replay the kept branch's old commits, so it has to go first
        repo.delete_branch(agent.branch)
        agent.sync()
        second = repo.open(agent.branch)
        assert second.files() == ["draft.md", "notes.md"]
        assert len(second.commits()) == 1
    second.merge(how, delete)
    agent.sync()
    assert agent.texts() == repo.texts() == expected


@pytest.mark.parametrize("how", ["squash", "merge"])
def test_a_revert_reaches_an_agent_that_never_saw_the_merge(agent, repo, how):
    agent.connect(repo).sync({"CLAUDE.md": "Be rash.\n", "plan.md": "Plan\n"})
    repo.revert(repo.open(agent.branch).merge(how))
    agent.sync({"notes.md": "One\n"})
    assert agent.texts() == {"CLAUDE.md": "Be brief.\n", "notes.md": "One\n"}
    assert [path for path in repo.open(agent.branch).files() if path != ".gitignore"] == ["notes.md"]
