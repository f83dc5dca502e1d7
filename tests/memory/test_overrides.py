"""When two writers change one line, the one that lost can find out."""

import json

import pytest

from agentkeep.memory.memory import find
from agentkeep.mirror.overrides import KEEP_SECONDS
from agentkeep.stores.table import ANY, Put
from tests.support.archives import workspace_of
from tests.support.memories import Memory, wire

BRANCH = "memory/default"


@pytest.fixture
def rival(api, repo):
    return Memory(api, repo.url, "rival")


def news(memory):
    return [(each["path"], each["by"]) for each in memory.post("/overrides/acknowledge").ok()["overrides"]]


def test_the_status_names_both_commits_and_only_the_loser_is_told_once(memory, rival, api, repo):
    bystander = Memory(api, repo.url, "bystander")
    base = memory.save({"a.md": "Ship on Monday.\n\nEnd.\n"}).ok()["commit"]
    change = {"base": base, "files": wire({"a.md": "Ship on Tuesday.\n\nEnd.\n"}), "run": "run-1"}
    lost = memory.post("/commits", change).ok()["commit"]
    bystander.append("a.md", "Later.\n")
    assert not memory.get().ok()["has_overrides"]

    won = rival.send({"a.md": "Ship on Friday.\n\nEnd.\n"}, base).ok()["commit"]

    status = memory.status()
    [override] = status["overrides"]
    assert status["overridden"] == ["a.md"]
    assert override.items() >= {"commit": won, "by": "rival", "lost_commit": lost, "lost_run": "run-1"}.items()
    assert "-Ship on Tuesday." in memory.get("/diff", commit=won, base=lost, path="a.md").ok()["diff"]
    assert memory.get().ok()["has_overrides"]
    assert [news(each) for each in (rival, bystander, memory, memory)] == [[], [], [("a.md", "rival")], []]
    assert memory.status()["overrides"] == [override]


@pytest.mark.local_only
def test_every_writer_whose_lines_one_save_overrode_is_named(memory, rival, api, repo):
    base = memory.save({"a.md": "host: a\nport: 1\n", "b.md": "Keep this line.\nx\n"}).ok()["commit"]
    memory.save({"a.md": "host: b\nport: 1\n", "b.md": "x\n"}).ok()
    Memory(api, repo.url, "third").save({"a.md": "host: b\nport: 2\n", "b.md": "x\ny\n"}).ok()

    rival.send({"a.md": "host: c\nport: 3\n", "b.md": "Keep this line, too.\nx\n"}, base).ok()

    lost = {(each["path"], each["lost_by"]) for each in memory.status()["overrides"]}
    assert lost == {("a.md", "scout"), ("a.md", "third"), ("b.md", "scout")}


@pytest.mark.local_only
@pytest.mark.parametrize("indent", [None, 2])
def test_in_json_the_loser_is_whoever_set_the_value(memory, rival, indent):
    def file(**members):
        return {"a.json": json.dumps(members, indent=indent)}

    base = memory.save(file(k=0)).ok()["commit"]
    lost = memory.save(file(k=1)).ok()["commit"]
    rival.save(file(k=1, other=1)).ok()

    rival.send(file(k=2), base).ok()

    assert [each["lost_commit"] for each in memory.status()["overrides"]] == [lost]


@pytest.mark.local_only
def test_a_persons_push_that_lost_is_listed_too(memory, repo):
    base = memory.save({"a.md": "a\n"}).ok()["commit"]
    by_hand = repo.commit(BRANCH, {f"{BRANCH}/a.md": "by hand\n"})

    memory.send({"a.md": "saved\n"}, base, wait="push").ok()

    [override] = memory.status()["overrides"]
    assert (override["lost_commit"], override["by"], override["commit"]) == (by_hand, "scout", repo.head(BRANCH))


@pytest.mark.local_only
def test_an_override_that_the_first_release_kept_in_the_mirrors_row_stays_listed(memory, backend, clock):
    commit = memory.save({"a.md": "a\n"}).ok()["commit"]
    key = find(backend.settings, workspace_of(backend).agent, "default").key.row
    old = [{"path": f"{BRANCH}/a.md", "commit": commit, "at": clock.now()}]
    backend.table.transact(Put(key, backend.table.get(key).data | {"overridden": old}, ANY))
    listed = memory.status()["overrides"]

    memory.save({"b.md": "b\n"}).ok()

    assert [each["path"] for each in listed] == ["a.md"]
    assert (memory.status()["overrides"], backend.table.get(key).data["overridden"]) == (listed, [])


@pytest.mark.local_only
def test_overrides_do_not_grow_the_row_that_every_save_writes_and_expire(memory, backend, clock):
    def save(text, base):
        return memory.send({f"{number}.md": text for number in range(60)}, base).ok()

    memory.configure(max_patch_size=100_000)
    base = save("a\n", None)["commit"]
    save("b\n", base)
    assert len(save("c\n", base)["overridden"]) == len(memory.status()["overrides"]) == 60

    key = find(backend.settings, workspace_of(backend).agent, "default").key.row
    assert len(json.dumps(backend.table.get(key).data)) < 3000
    clock.advance(KEEP_SECONDS + 1)
    assert (memory.status()["overridden"], news(memory)) == ([], [])
