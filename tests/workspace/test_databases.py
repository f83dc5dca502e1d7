import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

from tests.support.folders import everything, make_database, sound_rows, write

local_only = pytest.mark.local_only

# Runs each line of SQL that it is sent. After `keep inserting`, it does that, and answers each line with the count.
_PROGRAM = """
import select, sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None, timeout=30)
for line in sys.stdin:
    if line.strip() == "keep inserting":
        break
    database.executescript(line)
    print(flush=True)
else:
    sys.exit()
print(flush=True)
for _ in range(1_000_000):
    last = database.execute("INSERT INTO rows (body) VALUES (randomblob(3000))").lastrowid
    if select.select([sys.stdin], [], [], 0.0005)[0]:
        if not sys.stdin.readline():
            break
        print(last, flush=True)
"""
INSERT = "INSERT INTO rows (body) VALUES ('x')"


@contextmanager
def program(path):
    """Another process with the database open. It is killed at the end, as by a crash."""
    command = [sys.executable, "-c", _PROGRAM, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def tell(line):
            print(line, file=process.stdin, flush=True)
            answer = process.stdout.readline()
            assert answer, "the program died"
            return answer

        try:
            yield tell
        finally:
            process.kill()


@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_a_database_that_is_being_written_is_captured_whole_whatever_its_name(workspace, here, there, journal):
    with program(make_database(here / "odd ?#%name", rows=1000, journal=journal, row_bytes=3000)) as tell:
        tell("PRAGMA wal_autocheckpoint = 10")
        tell("keep inserting")
        for _ in range(3):
            committed = int(tell("count"))
            assert workspace.save(here).notes() == []
            workspace.restore(there, force=True)
            assert list(everything(there)) == ["odd ?#%name"]
            assert sound_rows(there / "odd ?#%name") >= committed


@local_only
@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_a_database_at_rest_is_left_alone_and_comes_back_byte_for_byte(workspace, here, there, journal):
    make_database(here / "a.db", journal=journal)
    before = everything(here)
    workspace.save(here)
    workspace.restore(there)
    assert everything(here) == everything(there) == before


@local_only
@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_a_commit_halfway_through_the_reading_of_a_database_is_not_half_saved(workspace, here, there, journal):
    database = make_database(here / "a.db", rows=2000, journal=journal, row_bytes=3000)
    interruptions = ["UPDATE rows SET body = 'new' || zeroblob(2997); PRAGMA wal_checkpoint(TRUNCATE)"]

    def interrupt(done, total):
        if done > total / 2 and interruptions:
            with program(database) as tell:
                tell(interruptions.pop())

    workspace.save(here, progress=interrupt)
    workspace.restore(there)
    with closing(sqlite3.connect(there / "a.db")) as restored:
        assert restored.execute("SELECT count(*) FROM rows WHERE substr(body, 1, 3) = 'new'").fetchone() == (2000,)
    assert sound_rows(there / "a.db") == 2000


@pytest.mark.slow
@local_only
def test_pages_that_an_open_transaction_has_written_are_not_in_the_snapshot(workspace, here, there):
    with program(make_database(here / "a.db", rows=500, row_bytes=3000)) as tell:
        tell("PRAGMA cache_size = 5; BEGIN; UPDATE rows SET body = zeroblob(3500); DELETE FROM rows WHERE id > 9")
        workspace.save(here)
    workspace.restore(there)
    assert sound_rows(there / "a.db") == 500


@local_only
def test_a_commit_that_reached_only_the_log_is_saved_and_stores_little(workspace, here, there):
    with program(make_database(here / "a.db", rows=2000, journal="wal", row_bytes=3000, seed=0)) as tell:
        workspace.save(here)
        for _ in range(2):
            tell(INSERT)
            assert 0 < workspace.save(here).stored_bytes < 400_000
            assert not workspace.save(here).changed
    workspace.restore(there)
    assert sound_rows(there / "a.db") == 2002


@pytest.mark.slow
@local_only
@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_a_database_that_its_program_keeps_locked_is_still_captured(workspace, here, there, journal):
    with program(make_database(here / "a.db", journal=journal)) as tell:
        tell(f"PRAGMA locking_mode = EXCLUSIVE; {INSERT}")
        assert workspace.save(here).failed == {}
    workspace.restore(there)
    assert sound_rows(there / "a.db") == 4


@local_only
def test_a_transaction_that_a_crash_cut_short_is_not_in_the_snapshot(workspace, here, there):
    with program(make_database(here / "a.db", rows=500, row_bytes=3000)) as tell:
        tell("PRAGMA cache_size = 5; BEGIN; UPDATE rows SET body = zeroblob(3500); DELETE FROM rows WHERE id > 9")
    before = everything(here)
    workspace.save(here)
    workspace.restore(there)
    assert "a.db-journal" in before
    assert (sound_rows(there / "a.db"), everything(here)) == (500, before)


@local_only
def test_a_file_that_only_looks_like_a_database_is_saved_as_it_is(workspace, here, there):
    workspace.save(write(here, {"broken": b"SQLite format 3\0" + b"\7" * 2000, "text": "t", "text-wal": "no log"}))
    workspace.restore(there)
    assert everything(there) == everything(here)


@pytest.mark.parametrize("database", ["missing", "the same", "older"])
def test_restore_removes_stale_side_files_and_says_so(workspace, here, there, database):
    workspace.save(make_database(here / "a.db", journal="wal").parent)
    if database != "missing":
        workspace.restore(there)
    if database == "older":
        workspace.write("a.db", make_database(here / "newer", rows=3).read_bytes())
    restored = workspace.restore(write(there, {"a.db-wal": "old" * 50, "a.db-shm": "old"}))
    assert (restored.stale_removed, list(everything(there))) == (["a.db-shm", "a.db-wal"], ["a.db"])
    assert sound_rows(there / "a.db") == 3


@local_only
def test_commits_in_a_crashed_programs_log_are_unsaved_work(workspace, here):
    workspace.save(make_database(here / "a.db", journal="wal").parent)
    with program(here / "a.db") as tell:
        tell(INSERT)
    assert list(workspace.restore(here).kept) == ["a.db"]
    workspace.save(here)
    assert workspace.restore(here).notes() == []
    assert workspace.restore(here, snapshot="1").stale_removed == ["a.db-shm", "a.db-wal"]
    assert sound_rows(here / "a.db") == 3


@local_only
def test_a_database_is_not_replaced_under_a_running_program(workspace, here, there):
    with program(make_database(here / "a.db", journal="wal")) as tell:
        tell(INSERT)
        workspace.save(here)
        workspace.write("a.db", make_database(there / "other", rows=7).read_bytes())
        assert workspace.restore(here).kept == {"a.db": "a running program has this database open"}
    workspace.restore(here)
    assert sound_rows(here / "a.db") == 7


def test_writing_a_database_removes_the_side_files_of_the_one_before(workspace, here):
    for side in ("a.db-wal", "a.db-shm", "b.txt-wal"):
        workspace.write(side, b"old")
    assert workspace.write("a.db", make_database(here / "a").read_bytes())["stale_removed"] == ["a.db-wal", "a.db-shm"]
    assert workspace.write("b.txt", b"text")["stale_removed"] == []


@pytest.mark.slow
@local_only
@pytest.mark.parametrize("rows", [100, 3000])
def test_one_changed_row_stores_a_few_pages_wherever_it_is(workspace, here, there, rows):
    workspace.save(make_database(here / "a.db", rows=rows, row_bytes=3000, seed=0).parent)
    with program(here / "a.db") as tell:
        for row in (1, rows // 3, rows):
            tell(f"UPDATE rows SET body = randomblob(3000) WHERE id = {row}")
            assert 0 < workspace.save(here).stored_bytes < 32_000
    workspace.restore(there)
    assert (there / "a.db").read_bytes() == (here / "a.db").read_bytes()


@local_only
def test_saving_a_row_fetches_the_lists_of_a_databases_chunks_together(client, workspace, here, monkeypatch):
    workspace.save(make_database(here / "a.db", rows=3000, row_bytes=3000, seed=0).parent)
    with program(here / "a.db") as tell:
        tell(INSERT)
    download, fetched = client.transport.download, []
    monkeypatch.setattr(client.transport, "download", lambda url, *rest: fetched.append(url) or download(url, *rest))
    assert workspace.save(here).changed
    assert len(fetched) <= 4
