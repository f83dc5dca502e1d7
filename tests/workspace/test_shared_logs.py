"""Two containers that append to one log have each row once, through half-written rows and rotations."""

import pytest

from agentkeep.workspace.texts import MAX_MERGED_BYTES
from tests.support.folders import append, texts, write
from tests.support.work import eventually

pytestmark = pytest.mark.local_only
LARGE = pytest.param(MAX_MERGED_BYTES // 90, marks=pytest.mark.slow)


def test_a_watcher_gives_no_other_container_half_a_row(workspace, here, there):
    workspace.save(write(here, {"a.log": "0\n"}))
    with (here / "a.log").open("ab", buffering=0) as log, workspace.keeping(here, interval=0.05):
        log.write(b"1\nhalf a")
        eventually(lambda: workspace.read("a.log") != b"0\n")
        workspace.restore(there)
        workspace.save(append(there, "a.log", "theirs\n"))
        log.write(b" row\nthe last")
        eventually(lambda: b"row" in workspace.read("a.log"))
    workspace.restore(there)
    assert texts(there) == {"a.log": "0\n1\ntheirs\nhalf a row\nthe last\n"}


def test_a_watcher_keeps_a_saved_last_row_and_saves_the_rest_once_the_log_is_closed(workspace, here):
    workspace.save(write(here, {"a.log": "0\nno line break"}))
    with (here / "a.log").open("ab", buffering=0) as log, workspace.keeping(here, interval=0.05):
        log.write(b"!")
        eventually(lambda: workspace.read("a.log") == b"0\nno line break!")
        log.write(b"\nnor here")
        eventually(lambda: workspace.read("a.log") == b"0\nno line break!\n")
        log.close()
        eventually(lambda: workspace.read("a.log").endswith(b"nor here"))


@pytest.mark.parametrize("rows", [2, LARGE])
@pytest.mark.parametrize("fresh", [None, "new\n"])
@pytest.mark.parametrize("rotated_first", [True, False])
def test_a_log_that_is_rotated_while_another_appends_has_each_row_once(
    workspace, here, there, rows, fresh, rotated_first
):
    old = "".join(f"{number:99}\n" for number in range(rows))
    workspace.save(write(here, {"logs/a.log": old}))
    workspace.restore(there)
    (append(here, "logs/a.log", "before\n") / "logs/a.log").rename(here / "logs/a.log.1")
    write(here, {"logs/a.log": fresh} if fresh else {})
    append(there, "logs/a.log", "theirs\n")
    for folder in (here, there) if rotated_first else (there, here):
        workspace.save(folder)
    for folder in (here, there):
        workspace.restore(folder)
        logs = texts(folder / "logs")
        assert (logs.pop("a.log.1") == old + "before\n", list(logs)) == (True, ["a.log"])
        assert sorted(logs["a.log"].splitlines(keepends=True))[-3:] == [*filter(None, [fresh]), "theirs\n"]


@pytest.mark.parametrize("deleted_first", [True, False])
def test_a_log_stays_whole_if_no_rotated_file_has_its_rows(workspace, here, there, deleted_first):
    workspace.save(write(here, {"a.log": "0\n1\n"}))
    workspace.restore(there)
    write(here, {"a.log": None, "a.log.1": "0\nother rows\n"})
    append(there, "a.log", "2\n")
    for folder in (here, there) if deleted_first else (there, here):
        workspace.save(folder)
    assert workspace.read("a.log") == b"0\n1\n2\n"
