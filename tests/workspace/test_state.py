"""A folder's state that is damaged or locked holds up no save for good, and the error says what to do."""

import sqlite3
from contextlib import closing
from functools import partial

import pytest

from tests.support.folders import write

pytestmark = pytest.mark.local_only


def state_in(tmp_path):
    [state] = tmp_path.glob("*/workspaces/*/state.db")
    return state


@pytest.mark.parametrize("cell", [b'{"identity"', b'["file"'])
@pytest.mark.parametrize("byte", [b"\0", b"\xff", b"1"])
def test_damage_within_a_row_costs_one_try(workspace, here, tmp_path, cell, byte):
    workspace.save(write(here, {"a": "1"}))
    state = state_in(tmp_path)
    state.write_bytes(state.read_bytes().replace(cell, byte * len(cell)))
    with pytest.raises(OSError, match="was damaged, and is removed"):
        workspace.save(write(here, {"a": "2"}))
    workspace.save(here)
    assert workspace.read("a") == b"2"


def test_damage_that_the_last_save_finds_does_not_lose_it(workspace, here, tmp_path):
    with workspace.keeping(write(here, {"a": "1"}), interval=60):
        with state_in(tmp_path).open("r+b") as state:
            state.seek(16384)
            state.write(b"\xff" * 16384)
        write(here, {"work": "1"})
    assert workspace.read("work") == b"1"


def test_a_state_that_another_program_has_open_is_named_and_kept(workspace, here, tmp_path, monkeypatch):
    workspace.save(write(here, {"a": "1", "b": "1"}))
    with closing(sqlite3.connect(state_in(tmp_path))) as other, monkeypatch.context() as patched:
        other.execute("SELECT * FROM header").fetchall()
        connect = sqlite3.connect
        patched.setattr(sqlite3, "connect", partial(connect, timeout=0))
        with pytest.raises(OSError, match=r"Another program has .*state\.db open"):
            workspace.save(write(here, {"a": None}))
    assert workspace.save(here).deleted == ["a"]
