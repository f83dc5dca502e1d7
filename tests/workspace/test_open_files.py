"""Files that another process has open or mapped: none is replaced under it, and its last write is saved."""

import errno
import fcntl
import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

from agentkeep.client.workspace import guard, open_files
from tests.support.folders import make_database, sound_rows, texts, write
from tests.support.programs import interpreter
from tests.support.work import eventually

pytestmark = [pytest.mark.local_only, pytest.mark.skipif(sys.platform != "linux", reason="only Linux has leases")]
OPEN = "a running program has this file open for writing"
HOLDS = {
    "open": "file = open('a', 'ab', buffering=0)",
    "mapped": "file = open('a', 'r+b'); mapped = mmap.mmap(file.fileno(), 0); file.close()",
}


def test_a_log_that_a_run_holds_open_keeps_every_line_and_gets_the_edit(command, workspace, here):
    workspace.save(write(here, {"run.log": "title\n"}))
    script = """
        exec 3>>here/run.log
        for n in $(seq 1 50); do echo $n >&3; done
        for _ in $(seq 1 1200); do [ -e go ] && break; sleep 0.05; done
        for n in $(seq 51 100); do echo $n >&3; done
    """
    with command.started("run", "--agent", "scout", "--workspace", here, "--", "sh", "-c", script) as process:
        eventually(lambda: texts(here)["run.log"].endswith("50\n"))
        workspace.write("run.log", workspace.read("run.log").replace(b"title", b"edited"))
        assert any(f"({OPEN}): run.log" in line for line in process.stderr)
        (command.folder / "go").touch()
        assert process.wait(60) == 0
    lines = "".join(f"{line}\n" for line in ["edited", *range(1, 101)])
    assert (workspace.read("run.log").decode(), texts(here)) == (lines, {"run.log": lines})


@pytest.mark.parametrize("hold", HOLDS)
@pytest.mark.parametrize("theirs", [b"theirs", None])
def test_a_file_in_use_is_neither_replaced_nor_removed_until_it_is_closed(workspace, here, told, hold, theirs):
    workspace.save(write(here, {"a": "ours"}))
    keeper = workspace.keeper(here, report=told.append)
    keeper.start()
    with interpreter(here) as tell:
        tell(HOLDS[hold])
        workspace.write("a", theirs) if theirs else workspace.delete("a")
        assert keeper.step().waiting == workspace.restore(here).kept == {"a": OPEN}
        assert (texts(here), told) == ({"a": "ours"}, [f"Left as it is ({OPEN}): a"])
    keeper.step()
    assert texts(here) == ({"a": "theirs"} if theirs else {})


def test_force_replaces_a_file_in_use(workspace, here):
    workspace.save(write(here, {"a": "ours"}))
    workspace.write("a", b"theirs")
    with interpreter(here) as tell:
        tell(HOLDS["open"])
        assert workspace.restore(here, force=True).written == ["a"]


def test_rows_that_are_appended_while_a_merge_waits_are_each_stored_once(workspace, here):
    workspace.save(write(here, {"a.jsonl": ""}))
    with interpreter(here) as tell:
        tell("file = open('a.jsonl', 'ab', buffering=0)")
        for _ in range(3):
            workspace.write("a.jsonl", workspace.read("a.jsonl") + b"1\n")
            tell("file.write(b'1\\n')")
            assert workspace.save(here).waiting == {"a.jsonl": OPEN}
            workspace.policy(snapshots_kept=1, snapshot_days=0)
            workspace.clean()
    assert not workspace.save(here).changed
    assert texts(here) == {"a.jsonl": "1\n" * 6}


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_an_idle_database_that_is_open_is_left_alone_and_named(workspace, here, there, told, journal):
    workspace.save(make_database(here / "a.db", journal=journal).parent)
    with interpreter(here) as tell, workspace.keeping(here, report=told.append, interval=0.05):
        tell("database = sqlite3.connect('a.db', isolation_level=None); database.execute('SELECT 1 FROM rows').close()")
        workspace.write("a.db", make_database(there / "other", rows=7).read_bytes())
        eventually(lambda: "Left as it is (a running program has this database open): a.db" in told)
        tell("database.execute('INSERT INTO rows (body) VALUES (1)')")
    workspace.restore(there)
    assert [sound_rows(path) for path in sorted(there.glob("a.*"))] == [7, 4]


def test_a_writer_that_comes_just_as_its_file_is_replaced_loses_nothing(workspace, here, monkeypatch):
    workspace.save(write(here, {"a.log": "0\n"}))
    workspace.write("a.log", b"0\ntheirs\n")
    rename, inode = os.rename, (here / "a.log").stat().st_ino

    def is_waiting():
        with open("/proc/locks") as locks:
            return any("BREAKING" in line and f":{inode} " in line for line in locks)

    with ExitStack() as writers, monkeypatch.context() as patched:

        def late(*names, **folders):
            patched.undo()
            writers.enter_context(subprocess.Popen(["sh", "-c", "echo ours >> a.log"], cwd=here))
            eventually(is_waiting)
            rename(*names, **folders)

        patched.setattr(os, "rename", late)
        assert list(workspace.restore(here).kept) == ["a.log"]
    workspace.save(here)
    assert texts(here) == {"a.log": "0\ntheirs\nours\n"}


def test_the_last_write_through_a_mapping_is_saved_though_it_leaves_the_stamp(workspace, here):
    write(here, {"a": "000"})
    with interpreter(here) as tell:
        tell(f"{HOLDS['mapped']}; mapped[:] = b'030'")
        workspace.save(here)
        tell("mapped[:] = b'100'; mapped.flush(); mapped.close()")
    assert (workspace.save(here).modified, workspace.read("a")) == (["a"], b"100")


def test_a_watcher_saves_a_mapping_for_as_long_as_it_is_written(workspace, here):
    workspace.save(write(here, {"a": "000"}))
    with interpreter(here) as tell, workspace.keeping(here, interval=0.05) as keeper:
        eventually(lambda: keeper.saved)
        tell(HOLDS["mapped"])
        for count in (b"010", b"020", b"100"):
            tell(f"mapped[:] = {count}")
            eventually(lambda count=count: workspace.read("a") == count)


def test_an_open_file_that_stays_the_same_costs_no_request(client, workspace, here, monkeypatch):
    with interpreter(write(here, {"a": "1"})) as tell:
        tell(HOLDS["open"])
        workspace.save(here)
        send, sent = client.transport.send, []
        monkeypatch.setattr(client.transport, "send", lambda verb, *a, **k: sent.append(verb) or send(verb, *a, **k))
        workspace.save(here)
    assert sent == ["GET"]


@pytest.fixture
def no_leases(monkeypatch):
    real = fcntl.fcntl

    def refusing(file, request, *rest):
        if request == fcntl.F_SETLEASE:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        return real(file, request, *rest)

    monkeypatch.setattr(fcntl, "fcntl", refusing)
    monkeypatch.setattr(open_files, "_lease_probe", lambda: None)


@pytest.mark.usefixtures("no_leases")
def test_without_leases_a_file_must_be_still_and_what_is_written_to_the_old_one_comes_back(
    workspace, here, monkeypatch
):
    workspace.save(write(here, {"a": "ours\n"}))
    keeper = workspace.keeper(here, report=lambda note: None)
    keeper.start()
    with interpreter(here) as tell:
        tell(HOLDS["open"])
        workspace.write("a", b"theirs\n")
        monkeypatch.setattr(guard, "STILL_SECONDS", 3600)
        assert keeper.step().waiting == {"a": "it was written a moment ago, and may still be open"}
        monkeypatch.setattr(guard, "STILL_SECONDS", 0.05)
        time.sleep(0.05)
        keeper.step()
        assert texts(here) == {"a": "theirs\n"}
        tell("file.write(b'late\\n')")
    assert workspace.read(keeper.step().conflicts["a"]) == b"ours\nlate\n"


def test_a_folder_that_is_deleted_elsewhere_goes_once_its_file_is_closed(workspace, here, there):
    workspace.save(write(here, {"d/e/a": "1", "x": "1", "y": "1"}))
    workspace.restore(there)
    keeper = workspace.keeper(here, report=print)
    keeper.start()
    with (here / "d/e/a").open("a"):
        shutil.rmtree(there / "d")
        workspace.save(there)
        keeper.step()
        keeper.step()
    keeper.step()
    keeper.step()
    assert [entry["path"] for entry in workspace.entries()] == sorted(os.listdir(here)) == ["x", "y"]
