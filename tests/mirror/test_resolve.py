"""A branch that lost commits or refuses a push, and the owner's ways out."""

import pytest

from agentkeep.git.editing import edit_tree
from agentkeep.hosts.remote import RemoteRefs
from agentkeep.hosts.smart_http import SmartRemote
from agentkeep.mirror.resolve import replay, take_remote
from tests.support.mirrors import AUTHOR, encoded

local_only = pytest.mark.local_only


def replay_with(branch, corrections):
    mirror, clone = branch.refresh().mirror, branch.clone
    tree = edit_tree(clone, clone.tree_of(mirror.head), encoded(corrections))
    step = replay(branch.backend, mirror, clone, tree, author=AUTHOR, message="Replay", saved_by="scout")
    return step.commit(branch.backend)


@local_only
@pytest.mark.parametrize("noticed_by", ["push", "refresh"])
@pytest.mark.parametrize("damage", ["replaced", "rewound", "deleted"])
def test_a_branch_that_lost_commits_is_neither_overwritten_nor_followed(branch, repo, damage, noticed_by):
    first = branch.save({"a.md": "a"})
    second = branch.save({"b.md": "b"})
    branch.push()
    branch.save({"c.md": "c"})
    match damage:
        case "replaced":
            repo.commit(branch.name, {"x.md": "x"}, orphan=True)
        case "rewound":
            repo.git("update-ref", f"refs/heads/{branch.name}", first)
        case "deleted":
            repo.delete_branch(branch.name)
    tip = repo.head(branch.name)

    getattr(branch, noticed_by)()
    branch.save({"d.md": "d"})
    assert branch.push() is None

    assert branch.mirror.trouble.kind == ("deleted" if damage == "deleted" else "rewritten")
    assert repo.head(branch.name) == tip == branch.refresh().mirror.tip
    assert sorted(branch.files()) == ["a.md", "b.md", "c.md", "d.md"]

    repo.git("update-ref", f"refs/heads/{branch.name}", second)
    branch.refresh()
    branch.push()
    assert repo.files(branch.name) == branch.files()


@local_only
def test_one_answer_from_a_lagging_replica_does_not_condemn_a_branch(branch, monkeypatch):
    first = branch.save({"a.md": "a"})
    branch.save({"b.md": "b"})
    branch.push()
    real, lagging = SmartRemote.list_branches, [RemoteRefs({branch.name: first}, "main")]
    monkeypatch.setattr(SmartRemote, "list_branches", lambda *args: lagging.pop() if lagging else real(*args))

    assert branch.refresh().mirror.trouble is None


@local_only
def test_an_answer_that_a_push_overtook_does_not_move_the_mirror_back(branch, repo, monkeypatch):
    branch.save({"a.md": "a"})
    branch.push()
    repo.commit(branch.name, {"b.md": "b"})
    real = SmartRemote.list_branches

    def overtaken(*arguments):
        monkeypatch.setattr(SmartRemote, "list_branches", real)
        refs = real(*arguments)
        branch.save({"c.md": "c"})
        branch.push()
        return refs

    monkeypatch.setattr(SmartRemote, "list_branches", overtaken)
    mirror = branch.refresh().mirror

    assert (mirror.head, mirror.remote_head, mirror.trouble) == (repo.head(branch.name), mirror.head, None)


def test_replay_sends_the_corrected_files_and_none_of_the_replaced_commits(branch, repo):
    pushed = branch.save({"a.md": "a"})
    branch.push()
    repo.reject("Push protection")
    replaced = branch.save({"b.md": "not for the host", "c.md": "c"})
    branch.push()
    repo.accept()

    head = replay_with(branch, {"b.md": "corrected"}).head
    branch.save({"d.md": "d"}, base=replaced)
    branch.push()

    assert [commit.id for commit in repo.log(branch.name)][1:] == [head, pushed]
    assert repo.files(branch.name) == encoded({"a.md": "a", "b.md": "corrected", "c.md": "c", "d.md": "d"})
    assert "not for the host" not in repo.git("log", "-p", "--all")
    assert replaced not in repo.git("cat-file", "--batch-check", "--batch-all-objects")
    assert branch.files(replaced)["b.md"] == b"not for the host"


@local_only
def test_replay_on_a_rewritten_branch_keeps_its_new_files_and_names_what_it_overrides(branch, repo):
    branch.save({"a.md": "a", "old.md": "old", "log.jsonl": "1\n"})
    branch.push()
    branch.save({"old.md": None})
    theirs = {"a.md": "theirs", "old.md": "old", "new.md": "new", "log.jsonl": "1\n"}
    tip = repo.commit(branch.name, theirs, orphan=True)

    replay_with(branch, {})
    branch.push()

    assert repo.files(branch.name) == encoded({"a.md": "a", "new.md": "new", "log.jsonl": "1\n"})
    assert repo.log(branch.name)[0].parents == [tip]
    assert [item.path for item in branch.overrides] == ["a.md"]


@local_only
def test_replay_makes_a_deleted_branch_again_from_a_new_root(branch, repo):
    branch.save({"a.md": "a"})
    branch.push()
    repo.delete_branch(branch.name)
    repo.git("gc", "--quiet", "--prune=now")

    replay_with(branch, {"b.md": "b"})
    branch.push()

    assert [commit.parents for commit in repo.log(branch.name)] == [[]]
    assert sorted(repo.files(branch.name)) == ["a.md", "b.md"]
    repo.fsck()


@local_only
def test_taking_the_remote_follows_it_and_keeps_the_old_head_readable(branch, repo, host):
    branch.save({"a.md": "a"})
    branch.push()
    dropped = branch.save({"b.md": "b"})
    repo.commit(branch.name, {"x.md": "x"}, orphan=True)

    mirror = take_remote(branch.backend, branch.refresh().mirror).commit(branch.backend)

    assert (branch.files(), mirror.trouble, mirror.replaced[0].head) == ({"x.md": b"x"}, None, dropped)
    assert sorted(branch.files(dropped)) == ["a.md", "b.md"]
    assert branch.push() is None
    assert len(host.pushes) == 1


@local_only
def test_a_choice_made_during_a_push_never_leads_to_a_force_push(branch, repo, monkeypatch):
    branch.save({"a.md": "a"})
    branch.push()
    under_way, real = branch.save({"b.md": "b"}), SmartRemote.push

    def overtaken(*arguments):
        monkeypatch.setattr(SmartRemote, "push", real)
        replay_with(branch, {"c.md": "c"})
        return real(*arguments)

    monkeypatch.setattr(SmartRemote, "push", overtaken)
    branch.push()

    assert under_way in [commit.id for commit in repo.log(branch.name)]
    assert sorted(repo.files(branch.name)) == ["a.md", "b.md", "c.md"]
