"""Very many small files are read and written by workers, with the same results."""

import sys

import pytest

from agentkeep.client.workspace import workers
from tests.support.folders import everything, make_database, sound_rows, texts, write
from tests.support.programs import interpreter

pytestmark = pytest.mark.local_only


@pytest.fixture(autouse=True)
def few_are_many(monkeypatch):
    monkeypatch.setattr(workers, "MANY_FILES", 3)
    monkeypatch.setattr(workers, "FILES_AT_ONCE", 2)
    monkeypatch.setattr(workers, "CORES", 2)


@pytest.mark.parametrize("python", [sys.executable, "/bin/false", "/no/such/python"])
def test_a_folder_comes_back_whole_whether_or_not_workers_run(workspace, here, there, monkeypatch, python):
    monkeypatch.setattr(sys, "executable", python)
    write(here, {f"d/{number}": str(number % 4) for number in range(9)} | {"empty": "", "caf\udce9": "x"})
    write(here, {"large": "x" * 100_000})
    (here / "link").symlink_to("large")
    (here / "d/1").chmod(0o751)
    make_database(here / "a.db")
    assert workspace.save(here).notes() == workspace.restore(there).notes() == []
    assert everything(there) == everything(here)
    assert not workspace.save(there).changed


def test_files_in_use_among_many_get_the_usual_care(workspace, here, there):
    make_database(write(here, {"a": "1", "b": "1", "mapped": "000"}) / "a.db", journal="wal")
    with interpreter(here) as tell:
        tell("database = sqlite3.connect('a.db', isolation_level=None); database.execute('DELETE FROM rows')")
        tell("file = open('mapped', 'r+b'); mapped = mmap.mmap(file.fileno(), 0); mapped[:] = b'030'")
        workspace.save(here)
        workspace.restore(there)
        tell("mapped[:] = b'100'")
    workspace.save(here)
    assert (sound_rows(there / "a.db"), workspace.read("mapped")) == (0, b"100")


def test_a_file_that_appears_among_many_is_not_overwritten(workspace, here, there):
    workspace.save(write(here, {f"{number:02}": f"saved {number}" for number in range(30)}))
    restored = workspace.restore(there, progress=lambda *_: (there / "29").exists() or write(there, {"29": "mine"}))
    assert (restored.kept, texts(there)) == ({"29": "it changed during the restore"}, texts(here) | {"29": "mine"})
