"""Commits that cannot be pushed, once no agent uses their branch."""

import pytest

from tests.support.memories import Memory

BRANCH = "memory/default"


@pytest.fixture
def stuck(api, repo):
    memory = Memory(api, repo.url)
    memory.save({"a.md": "Pushed.\n"}).ok()
    repo.reject("closed for the day")
    assert memory.save({"b.md": "Stuck.\n"}).ok()["push"]["state"] == "rejected"
    return memory


def test_the_owner_can_push_what_a_deleted_agent_left(stuck, client, repo, api):
    assert client.stranded.list() == []
    stuck.agent.delete("").ok()

    [found] = client.stranded.list()
    assert (found["agent"], found["branch"], found["unpushed"]) == ("scout", BRANCH, 1)
    assert "closed for the day" in client.stranded.push(found["id"])["reason"]
    stranger = api.as_role("user", "bob")
    assert stranger.get("/api/stranded").ok() == {"stranded": []}
    stranger.delete(f"/api/stranded/{found['id']}").refused(404, "stranded_not_found")

    repo.accept()
    assert client.stranded.push(found["id"])["unpushed"] == 0
    assert (repo.files(BRANCH)[f"{BRANCH}/b.md"], client.stranded.list()) == (b"Stuck.\n", [])


@pytest.mark.slow
@pytest.mark.local_only
@pytest.mark.parametrize("verb", [("delete", "scout"), ("set", "scout", "--repo", "acme/elsewhere")])
def test_the_command_says_so_and_doctor_lists_them_until_they_are_dropped(stuck, repo, command, verb):
    said = command("agent", *verb).stderr
    [found] = command.json("stranded", "list")["stranded"]
    assert f"agentkeep stranded push {found['id']}" in said
    assert "1 stranded commit" in command("doctor", "--agent", "none", exits=1).stdout

    command("stranded", "drop", found["id"])

    assert (command.json("stranded", "list"), repo.files(BRANCH).keys()) == ({"stranded": []}, {f"{BRANCH}/a.md"})


@pytest.mark.slow
@pytest.mark.local_only
def test_they_are_not_stranded_while_another_agent_uses_the_branch(stuck, client, api, repo):
    stuck.agent.delete("").ok()
    [found] = client.stranded.list()
    Memory(api, repo.url, "heir")

    assert client.stranded.list() == []
    api.delete(f"/api/stranded/{found['id']}").refused(404, "stranded_not_found")


@pytest.mark.slow
@pytest.mark.local_only
def test_a_branch_that_was_deleted_since_is_made_again_only_by_a_replay(stuck, client, api, repo):
    stuck.agent.delete("").ok()
    [found] = client.stranded.list()
    repo.accept()
    repo.delete_branch(BRANCH)

    api.post(f"/api/stranded/{found['id']}/push", {}).refused(409, "diverged")

    assert client.stranded.push(found["id"], replay=True)["unpushed"] == 0
    assert repo.files(BRANCH).keys() == {f"{BRANCH}/a.md", f"{BRANCH}/b.md"}
