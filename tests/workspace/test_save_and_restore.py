import os
import random
import shutil
import socket
import sqlite3
import stat
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agentkeep import connect
from agentkeep.client.workspace import reading
from agentkeep.errors import Invalid, Refused
from tests.support.folders import everything, make_database, texts, write

local_only = pytest.mark.local_only


def test_restore_returns_everything_that_was_saved(workspace, here, there):
    odd = os.fsdecode(b"caf\xe9 \n\\*?.txt")
    write(
        here,
        {"a/b/run.sh": "#!/bin/sh", "empty": "", odd: "odd", "日本/語.md": "x", "n" * 255: "long", ".git/HEAD": "h"},
    )
    write(here, {"big": random.Random(1).randbytes(9_000_000), "locked/in": "1"})
    (here / "a/b/run.sh").chmod(0o751)
    (here / "locked").chmod(0o555)
    (here / "hollow/inner").mkdir(parents=True, mode=0o700)
    (here / "dangling").symlink_to(os.fsdecode(b"../no/where\xff"))
    (here / "a/up").symlink_to("..")
    os.utime(here / "empty", ns=(0, -1_000_000_001))
    assert workspace.save(here).changed
    workspace.restore(there)
    assert everything(there) == everything(here)
    assert not workspace.save(there).changed


_names = st.sampled_from(["a", "b", "A", "a-wal", " ", "-", "é", "e\u0301", "\udcff", "\ufffdff", "a\nb", ".x"])
_times = st.integers(0, 2 * 10**18)
_leaves = st.tuples(st.just("file"), st.binary(max_size=9), st.sampled_from([0o644, 0o400, 0o755]), _times) | st.tuples(
    st.just("link"), st.sampled_from(["a", "..", "../../b", "\udcfe"]), st.none(), _times
)
_nodes = st.recursive(
    _leaves,
    lambda nodes: st.tuples(
        st.just("folder"), st.dictionaries(_names, nodes, max_size=4), st.sampled_from([0o755, 0o700, 0o1777]), _times
    ),
    max_leaves=8,
)


def _grow(folder, tree):
    for child in folder.iterdir():
        shutil.rmtree(child) if stat.S_ISDIR(child.lstat().st_mode) else child.unlink()
    for name, (kind, content, mode, time) in tree.items():
        path = folder / name
        if kind == "link":
            path.symlink_to(content)
        else:
            path.write_bytes(content) if kind == "file" else (path.mkdir(), _grow(path, content))
            path.chmod(mode)
        os.utime(path, ns=(time, time), follow_symlinks=False)


def _without_folder_times(found):
    return {path: (kind, mode, kind != stat.S_IFDIR and time, data) for path, (kind, mode, time, data) in found.items()}


@pytest.mark.slow
@local_only
@settings(max_examples=25, suppress_health_check=list(HealthCheck))
@given(st.lists(st.dictionaries(_names, _nodes, max_size=4), min_size=1, max_size=3))
def test_restore_returns_any_saved_tree_over_any_earlier_one(client, tmp_path, trees):
    source, copy = (Path(tempfile.mkdtemp(dir=tmp_path)) for _ in range(2))
    workspace = client.agent(client.create_agent(f"a{os.urandom(6).hex()}")["name"]).workspace
    history = {}
    for tree in trees:
        _grow(source, tree)
        saved = workspace.save(source, allow_mass_delete=True)
        history.setdefault(saved.snapshot, everything(source))
        assert workspace.restore(copy).notes() == saved.notes() == []
        assert _without_folder_times(everything(copy)) == _without_folder_times(everything(source))
    for snapshot in filter(None, history):
        assert workspace.restore(copy, snapshot=snapshot).notes() == []
        assert everything(copy) == history[snapshot]


@pytest.mark.parametrize("wipe", ["the folder", "its content"])
def test_two_rounds_of_wiping_and_restoring_keep_both_writes(workspace, here, wipe):
    for name in ("one", "two"):
        workspace.save(write(here, {name: name}))
        shutil.rmtree(here) if wipe == "the folder" else write(here, dict.fromkeys(os.listdir(here)))
        workspace.restore(here)
    assert texts(here) == {"one": "one", "two": "two"}


def test_a_folder_that_was_never_restored_deletes_nothing(workspace, here, there):
    workspace.save(write(here, {"a": "1", "d/b": "2"}))
    assert not workspace.save(there).changed
    workspace.save(write(there, {"c": "3"}), allow_mass_delete=True)
    workspace.restore(here)
    assert texts(here) == {"a": "1", "d/b": "2", "c": "3"}


@local_only
def test_a_new_folder_at_an_old_path_deletes_nothing(workspace, here):
    workspace.save(write(here, {"a": "1"}))
    here.rename(here.with_name("old"))
    assert workspace.save(write(here, {"b": "2"})).deleted == []
    assert workspace.read("a") == b"1"


def test_an_agent_made_again_under_its_name_starts_empty(client, workspace, here, there):
    workspace.save(write(here, {"a": "1"}))
    client.agent("scout").delete()
    assert client.create_agent("scout")["storage_bytes"] == 0
    assert (workspace.snapshots(), workspace.restore(there).snapshot, texts(there)) == ([], None, {})
    workspace.restore(here)
    assert workspace.save(here).added == ["a"]


@local_only
def test_a_missing_folder_is_an_error_and_not_a_deletion(workspace, here):
    workspace.save(write(here, {"a": "1"}))
    shutil.rmtree(here)
    with pytest.raises(Invalid, match="Cannot open the folder"):
        workspace.save(here)


def test_deleting_most_of_the_workspace_needs_a_flag(workspace, here):
    workspace.save(write(here, {f"n/{number}": str(number) for number in range(10)}))
    (here / "n").rename(here / "moved")
    assert len(workspace.save(here).deleted) == 10
    write(here, dict.fromkeys(f"moved/{number}" for number in range(6)))
    with pytest.raises(Refused, match=r"delete 6 of the workspace's 10 files.*--allow-mass-delete"):
        workspace.save(here)
    assert workspace.status()["snapshot"]["files"] == 10
    assert len(workspace.save(here, allow_mass_delete=True).deleted) == 6


@local_only
def test_unchanged_files_are_not_read_and_make_no_snapshot(workspace, here, there, monkeypatch):
    workspace.save(write(here, {"a": "1", "d/b": "2"}))
    workspace.restore(there)
    read, reads = reading.read, []
    monkeypatch.setattr(reading, "read", lambda folder, path, *rest: reads.append(path) or read(folder, path, *rest))
    write(write(here, {"d/passing": ""}), {"d/passing": None})
    assert [workspace.save(folder).changed for folder in (here, there)] == [False, False]
    assert workspace.restore(there).written == reads == []
    assert workspace.save(write(here, {"a": "3"})).modified == reads == ["a"]


@local_only
def test_a_change_that_keeps_size_and_time_is_still_saved(workspace, here):
    for number in range(5):
        write(here, {"a": str(number)})
        os.utime(here / "a", ns=(5, 5))
        workspace.save(here)
        assert workspace.read("a") == b"%d" % number


@pytest.mark.slow
@local_only
def test_a_small_change_to_a_large_home_stores_little(workspace, here, stored):
    write(here, {f"notes/{number}.md": f"note {number}" for number in range(10_000)})
    make_database(here / "a.db", rows=25_000, row_bytes=4000, seed=0)
    workspace.save(here)
    before = sum(stored.store.sizes().values())
    with sqlite3.connect(here / "a.db") as database:
        database.execute("UPDATE rows SET body = ? WHERE id = 12345", [random.Random(1).randbytes(4000)])
    database.close()
    saved = workspace.save(write(here, {"notes/77.md": "changed"}))
    assert (here / "a.db").stat().st_size > 100_000_000
    assert saved.stored_bytes == sum(stored.store.sizes().values()) - before < 550_000


@local_only
def test_moving_or_copying_a_large_file_stores_it_once(workspace, here):
    workspace.save(write(here, {"a": random.Random(2).randbytes(2_000_000)}))
    shutil.copy((here / "a").rename(here / "b"), here / "c")
    assert workspace.save(here).stored_bytes < 5000


@local_only
def test_sockets_and_pipes_are_skipped_and_named(workspace, here, monkeypatch):
    os.mkfifo(here / "pipe")
    monkeypatch.chdir(here)
    with socket.socket(socket.AF_UNIX) as listening:
        listening.bind("socket")
        saved = workspace.save(write(here, {"a": "1"}))
    assert (saved.added, saved.skipped) == (["a"], {"pipe": "it is a pipe", "socket": "it is a socket"})


@local_only
def test_a_file_that_cannot_be_read_is_named_and_keeps_its_saved_version(workspace, here, monkeypatch):
    workspace.save(write(here, {"d/a": "1", "secret": "1", "b": "1"}))
    write(here, {"secret": "2", "b": "2"})
    real = os.open

    def denying(path, *arguments, **options):  # modes do not bind root, who may be running this
        if path in ("d", "secret"):
            raise PermissionError(13, "Permission denied")
        return real(path, *arguments, **options)

    monkeypatch.setattr(os, "open", denying)
    saved = workspace.save(here)
    assert (saved.failed.keys(), saved.modified, saved.deleted) == ({"d", "secret"}, ["b"], [])
    assert workspace.read("d/a") == workspace.read("secret") == b"1"


@local_only
def test_ignore_files_leave_things_out_and_drop_what_they_newly_name(workspace, here):
    files = {
        ".agentkeepignore": "*.log\n!keep.log\n",
        "a.log": "",
        "keep.log": "",
        "d/.agentkeepignore": "/x",
        "d/x": "",
    }
    saved = workspace.save(write(here, files | {"cache/c": "1"}))
    assert (saved.ignored, "keep.log" in saved.added) == (["a.log", "d/x"], True)
    saved = workspace.save(write(here, {".agentkeepignore": "*.log\n!keep.log\ncache/\n"}))
    assert saved.deleted == ["cache/c"]
    workspace.write("theirs.log", b"written on purpose")
    workspace.restore(here)
    workspace.save(write(here, {"other": ""}))
    assert (workspace.read("theirs.log"), texts(here)["cache/c"]) == (b"written on purpose", "1")


@local_only
def test_agentkeeps_own_state_and_mounts_are_neither_saved_nor_overwritten(client, workspace, here):
    workspace.write("state/login.json", b"planted")
    workspace.write("mount/planted", b"planted")
    write(here, {"mount/memory.md": "m", "state/login.json": "mine", "a": "1"})
    with connect(client.transport.url, client.transport.token, home=here / "state") as inside:
        home = inside.agent("scout").workspace
        assert home.save(here, exclude=[here / "mount"]).added == ["a"]
        assert home.restore(here, force=True, exclude=[here / "mount"]).written == []
        with pytest.raises(Invalid, match="own state"):
            home.save(here / "state")
