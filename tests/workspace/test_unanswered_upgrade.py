"""A save by release 0.1.0 that got no answer leaves a file, `pending`, by which this release goes on."""

import json
import sqlite3
from contextlib import closing

import pytest

from agentkeep.client.workspace.remote import Lease
from agentkeep.errors import Unavailable
from tests.support.folders import write

pytestmark = pytest.mark.local_only


def as_released(state):
    """Put the files of format 1 in the place of a state, whose paths are all in the top folder."""
    with closing(sqlite3.connect(state)) as database:
        [header] = [json.loads(text) for (text,) in database.execute("SELECT json FROM header")]
        known = {
            name.decode(): [json.loads(base), [*map(int, stamp.split())]]
            for name, base, stamp in database.execute("SELECT name, base, stamp FROM paths")
        }
        sent = [
            f"[{json.dumps(name.decode())},{before or 'null'},{after or 'null'}]\n"
            for name, before, after in database.execute("SELECT name, before, after FROM outgoing WHERE weight > 0")
        ]
    state.unlink()
    state.with_name("state.json").write_text(json.dumps([1, header["identity"], header["snapshot"], known, {}]))
    state.with_name("pending").write_text(json.dumps([1, header["identity"], header["sending"]]) + "\n" + "".join(sent))


@pytest.mark.parametrize("landed", [True, False])
def test_the_next_save_stores_what_the_folder_has(workspace, here, tmp_path, monkeypatch, landed):
    commit = Lease.commit

    def unanswered(lease, listed, **options):
        if landed:
            commit(lease, listed, **{name: options[name] for name in ("base", "mass_delete", "repair", "message")})
        raise Unavailable("The line was cut.")

    workspace.save(write(here, {"a.log": "0\n", "undone": "old", "gone": "1"}))
    with monkeypatch.context() as patched:
        patched.setattr(Lease, "commit", unanswered)
        with pytest.raises(Unavailable):
            workspace.save(write(here, {"a.log": "0\n1\n", "undone": "new", "gone": None, "brief": "1"}))
    [state] = tmp_path.glob("*/workspaces/*/state.db")
    as_released(state)
    workspace.save(write(here, {"a.log": "0\n1\n2\n", "undone": "old", "brief": None}))
    stored = {entry["path"]: workspace.read(entry["path"]) for entry in workspace.entries()}
    assert (stored, state.with_name("pending").exists()) == ({"a.log": b"0\n1\n2\n", "undone": b"old"}, False)
