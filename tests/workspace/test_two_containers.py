"""What one container does must not cost another its files, or reach it without a word."""

import sqlite3
from contextlib import closing

import pytest

from tests.support.folders import texts, write

pytestmark = pytest.mark.local_only


def insert(folder, row):
    with closing(sqlite3.connect(folder / "d.db")) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS t (x)")
        database.execute("INSERT INTO t VALUES (?)", [row])


def rows(path):
    with closing(sqlite3.connect(path)) as database:
        return [row for (row,) in database.execute("SELECT x FROM t")]


def started(workspace, folder, told):
    keeper = workspace.keeper(folder, report=told.append)
    keeper.start()
    return keeper


@pytest.mark.parametrize("watching", [False, True])
def test_what_arriving_rules_ignore_stays_on_disk(workspace, here, there, told, watching):
    ignored = {"data/deep/k": "1", "sub/a.tmp": "2"}
    workspace.save(write(here, ignored | {"gone": "3", "b": "4", "c": "5"}))
    keeper = started(workspace, there, told)
    rules = {".agentkeepignore": "data/\n", "sub/.agentkeepignore": "*.tmp\n"}
    workspace.save(write(here, rules | {"gone": None}))
    if watching:
        keeper.step()
    else:
        ignored["sub/a.tmp"] = "not saved"
        assert workspace.restore(write(there, ignored)).notes() == []
    assert (texts(there), told) == (ignored | rules | {"b": "4", "c": "5"}, [])
    assert not workspace.save(write(there, {"data/deep/k": None})).changed


def test_a_restore_does_not_ask_for_an_ignored_file_to_be_saved(workspace, here):
    workspace.save(write(here, {".agentkeepignore": "*.tmp\n", "a.tmp": "mine"}))
    workspace.write("a.tmp", b"theirs")
    restored = workspace.restore(here)
    assert (restored.kept, texts(here)["a.tmp"]) == ({}, "mine")
    assert "since it is ignored" in restored.notes()[0]
