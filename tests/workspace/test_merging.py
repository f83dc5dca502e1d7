from concurrent.futures import ThreadPoolExecutor

import pytest

from agentkeep.client.workspace.remote import Lease
from agentkeep.errors import Unavailable
from tests.support.folders import texts, write

local_only = pytest.mark.local_only
LINES = "one\ntwo\nthree\nfour\nfive\n"


@pytest.fixture(autouse=True)
def in_step(workspace, here, there):
    workspace.save(write(here, {"notes.md": LINES, "d/a": "a", "b": "b", "c": "c"}))
    workspace.restore(there)


@pytest.fixture
def latest(workspace, tmp_path):
    def restored():
        workspace.restore(tmp_path / "latest")
        return texts(tmp_path / "latest")

    return restored


def test_a_save_keeps_what_others_wrote_and_deleted(workspace, here, latest):
    workspace.write("new", b"theirs")
    workspace.write("b", b"theirs")
    workspace.delete("c")
    for text in ("first", "second"):
        workspace.save(write(here, {"d/a": text}))
    assert latest() == {"notes.md": LINES, "d/a": "second", "b": "theirs", "new": "theirs"}


def test_changes_to_different_lines_are_merged_and_written_back(workspace, here, there, latest):
    workspace.save(write(there, {"notes.md": LINES.replace("one", "ONE")}))
    saved = workspace.save(write(here, {"notes.md": LINES.replace("five", "FIVE")}))
    assert saved.merged == ["notes.md"]
    assert texts(here)["notes.md"] == latest()["notes.md"] == "ONE\ntwo\nthree\nfour\nFIVE\n"
    assert not workspace.save(here).changed


@local_only
@pytest.mark.parametrize("prefix", ["", "\0"], ids=["the same line", "binary"])
def test_changes_that_clash_are_both_kept(workspace, here, there, latest, prefix):
    workspace.save(write(there, {"notes.md": prefix + "theirs"}))
    saved = workspace.save(write(here, {"notes.md": prefix + "ours"}))
    other = saved.conflicts["notes.md"]
    assert other.startswith("notes.conflict-")
    assert other in saved.notes()[0]
    assert texts(here) == latest()
    assert (latest()["notes.md"], latest()[other]) == (prefix + "ours", prefix + "theirs")


@local_only
def test_a_change_outlives_a_deletion_whichever_comes_first(workspace, here, there, latest):
    workspace.save(write(there, {"b": "changed", "c": None}))
    saved = workspace.save(write(here, {"b": None, "c": "changed"}))
    assert (saved.not_deleted, saved.deleted) == ({"b": "changed elsewhere"}, [])
    assert latest()["b"] == latest()["c"] == "changed"


@local_only
def test_deleting_a_folder_keeps_a_file_that_others_put_in_it(workspace, here, latest):
    workspace.write("d/new", b"theirs")
    (write(here, {"d/a": None}) / "d").rmdir()
    workspace.save(here)
    assert [path for path in latest() if path.startswith("d/")] == ["d/new"]


@local_only
@pytest.mark.parametrize(("ours", "theirs"), [("x", "x/y"), ("x/y", "x")])
def test_a_file_and_a_folder_of_one_name_are_both_kept(workspace, here, latest, ours, theirs):
    workspace.write(theirs, b"theirs")
    assert "x" in workspace.save(write(here, {ours: "ours"})).conflicts
    assert {"ours", "theirs"} <= set(latest().values())
    assert {"ours", "theirs"} <= set(texts(here).values())


@local_only
def test_a_change_of_mode_merges_with_a_change_of_content(workspace, here):
    workspace.write("b", b"theirs")
    (here / "b").chmod(0o700)
    workspace.save(here)
    assert (texts(here)["b"], workspace.entries()[0]["mode"]) == ("theirs", "0700")


@local_only
@pytest.mark.parametrize("landed", [True, False])
def test_the_save_after_one_that_got_no_answer_stores_what_the_folder_has(workspace, here, latest, monkeypatch, landed):
    commit = Lease.commit

    def unanswered(*arguments, **options):
        if landed:
            commit(*arguments, **options)
        raise Unavailable("The line was cut.")

    with monkeypatch.context() as patched:
        patched.setattr(Lease, "commit", unanswered)
        with pytest.raises(Unavailable):
            workspace.save(write(here, {"notes.md": LINES + "six\n", "b": "changed", "c": None, "new": "1"}))
    saved = workspace.save(write(here, {"notes.md": LINES + "six\nseven\n", "b": "b", "new": None}))
    assert (saved.notes(), latest()) == ([], texts(here))
    assert latest() == {"notes.md": LINES + "six\nseven\n", "b": "b", "d/a": "a"}


def test_folders_that_save_at_once_all_land(workspace, tmp_path, latest):
    folders = [write(tmp_path / f"writer{number}", {f"from/{number}": "x"}) for number in range(6)]
    with ThreadPoolExecutor(6) as pool:
        assert len({saved.snapshot for saved in pool.map(workspace.save, folders)}) == 6
    assert sum(path.startswith("from/") for path in latest()) == 6


def test_a_folder_whose_base_has_expired_uploads_again_and_deletes_nothing(workspace, here, there, latest):
    workspace.policy(snapshots_kept=1, snapshot_days=0)
    workspace.save(write(there, {"notes.md": "rewritten", "d/a": None}))
    assert workspace.clean()["snapshots_removed"] == 1
    saved = workspace.save(write(here, {"b": None, "notes.md": LINES + "six\n", "copy": "a"}))
    assert "has expired" in saved.not_deleted["b"]
    assert (latest()["b"], latest()["copy"], latest()["notes.md"]) == ("b", "a", LINES + "six\n")
    assert latest()[saved.conflicts["notes.md"]] == "rewritten"
    assert not workspace.verify().damaged
