import pytest

from agentkeep.sync import pointers
from tests.support.synced import every_object, left_out, own
from tests.support.texts import lfs_pointer

pytestmark = pytest.mark.local_only

IN_LFS = "*.pdf filter=lfs diff=lfs merge=lfs -text\n"


def named(answer):
    return [warning.partition(" Git LFS pointer")[0] for warning in answer["warnings"]]


@pytest.mark.parametrize("mode", [pytest.param("working-branch", marks=pytest.mark.slow), "source"])
def test_pointers_are_named_for_as_long_as_they_are_there(unbound, repo, checkout, mode):
    agent, pointer = unbound.connect(repo, mode=mode), lfs_pointer(b"a")
    repo.commit("main", {".gitattributes": IN_LFS, "a.pdf": pointer, "raw.pdf": "%PDF", "example.txt": pointer})

    assert named(agent.sync()) == ["a.pdf is a"]

    assert own(agent.files()) == checkout.check_out(repo)
    repo.commit("main", {"other.md": "other\n"})
    assert named(agent.pull()) == named(agent.sync()) == named(agent.status()) == ["a.pdf is a"]
    repo.commit("main", {"docs/b.pdf": pointer})
    assert named(agent.sync()) == ["a.pdf, docs/b.pdf are"]
    repo.commit("main", {"docs/.gitattributes": "* -filter\n"})
    assert named(agent.sync()) == ["a.pdf is a"]
    repo.commit("main", {"a.pdf": None})
    assert named(agent.sync()) == named(agent.status()) == []


def test_many_pointers_are_counted_and_only_changed_ones_are_read(follower, repo, monkeypatch):
    files = {f"{number}.pdf": lfs_pointer(b"%d" % number) for number in range(8)}
    repo.commit("main", {".gitattributes": IN_LFS, **files})
    assert named(follower.pull()) == ["0.pdf, 1.pdf, 2.pdf, 3.pdf, 4.pdf and 3 more are"]
    read, read_pointer = [], pointers.read_pointer
    monkeypatch.setattr(pointers, "read_pointer", lambda blob: read.append(blob) or read_pointer(blob))

    repo.commit("main", {"7.pdf": None})
    assert (named(follower.pull()), read) == (["0.pdf, 1.pdf, 2.pdf, 3.pdf, 4.pdf and 2 more are"], [files["7.pdf"]])

    repo.commit("main", dict.fromkeys(list(files)[:5]))
    assert named(follower.pull()) == ["5.pdf, 6.pdf are"]


def test_a_new_or_changed_file_that_belongs_in_lfs_is_left_out(agent, repo, checkout):
    repo.commit("main", {".gitattributes": IN_LFS, "old.pdf": lfs_pointer(b"old")})
    agent.save({"first.pdf": "RAW"})
    assert left_out(agent.sync()) == ["first.pdf"]
    files = {"old.pdf": "RAW" * 1000, "a/new.pdf": "RAW", "b/.gitattributes": "*.pdf -filter\n", "b/small.pdf": "%PDF"}
    agent.save(files)
    before = agent.status()

    synced = agent.sync()

    checkout.write(agent.files())
    filters = checkout.git("check-attr", "filter", *sorted(agent.files())).decode().splitlines()
    in_lfs = [line.partition(":")[0] for line in filters if line.endswith(": lfs")]
    assert left_out(before) == left_out(synced) == left_out(agent.sync()) == left_out(agent.status()) == in_lfs
    assert "belongs in Git LFS" in synced["left_out"][0]["reason"]
    assert (synced["committed"], synced["state"]) == (["b/.gitattributes", "b/small.pdf"], "green")
    assert b"RAW" not in every_object(repo)

    agent.save({"a/.gitattributes": "new.pdf -filter\n"})
    assert agent.sync()["committed"] == ["a/.gitattributes", "a/new.pdf"]


def test_a_pointer_can_be_moved_and_an_empty_file_committed(agent, repo):
    repo.commit("main", {".gitattributes": IN_LFS, "a.pdf": lfs_pointer(b"a")})
    agent.sync()
    agent.save({"a.pdf": None, "b.pdf": lfs_pointer(b"a"), "empty.pdf": ""})

    synced = agent.sync()

    assert (synced["committed"], left_out(synced)) == (["a.pdf", "b.pdf", "empty.pdf"], [])
    assert named(synced) == ["b.pdf is a"]


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["working-branch", "source"])
def test_the_file_that_a_pointer_names_is_no_change(unbound, repo, mode):
    repo.commit("main", {".gitattributes": IN_LFS, "a.pdf": lfs_pointer(b"a"), "b.pdf": lfs_pointer(b"b")})
    unbound.save({"a.pdf": "a"})
    unbound.connect(repo, mode=mode).sync()
    unbound.save({"b.pdf": "b"})

    synced = unbound.sync()

    assert (synced["committed"], left_out(synced), synced["state"]) == ([], [], "green")
    assert [unbound.files()[path] for path in ("a.pdf", "b.pdf")] == [b"a", b"b"]


def test_a_new_pointer_never_overwrites_a_file_that_was_left_out(agent, repo):
    repo.commit("main", {".gitattributes": IN_LFS, "a.pdf": lfs_pointer(b"a")})
    agent.sync()
    agent.save({"a.pdf": "RAW"})
    repo.commit("main", {"a.pdf": lfs_pointer(b"b")})
    assert agent.stopped()["paths"] == ["a.pdf"]

    agent.resolve("ours")

    assert (left_out(agent.sync()), agent.files()["a.pdf"]) == (["a.pdf"], b"RAW")
    assert b"RAW" not in every_object(repo)
