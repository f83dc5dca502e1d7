import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentkeep.client.workspace.remote import Lease
from agentkeep.errors import Unavailable
from agentkeep.workspace.texts import MAX_MERGED_BYTES
from tests.support.folders import append, texts, write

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


@pytest.fixture
def save_unanswered(workspace, monkeypatch):
    commit = Lease.commit

    def save(folder, *, landed):
        def unanswered(*arguments, **options):
            if landed:
                commit(*arguments, **options)
            raise Unavailable("The line was cut.")

        with monkeypatch.context() as patched:
            patched.setattr(Lease, "commit", unanswered)
            with pytest.raises(Unavailable):
                workspace.save(folder)

    return save


@local_only
@pytest.mark.parametrize("landed", [True, False])
def test_the_save_after_one_that_got_no_answer_stores_what_the_folder_has(
    workspace, here, latest, save_unanswered, landed
):
    save_unanswered(write(here, {"notes.md": LINES + "six\n", "b": "changed", "c": None, "new": "1"}), landed=landed)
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
    saved = workspace.save(write(here, {"b": None, "notes.md": "zero\n" + LINES, "copy": "a"}))
    assert "has expired" in saved.not_deleted["b"]
    assert (latest()["b"], latest()["copy"], latest()["notes.md"]) == ("b", "a", "zero\n" + LINES)
    assert latest()[saved.conflicts["notes.md"]] == "rewritten"
    assert not workspace.verify().damaged


def share(workspace, files, first, second):
    workspace.save(write(first, files))
    workspace.restore(second)


@local_only
@pytest.mark.parametrize(
    ("path", "base", "theirs", "ours", "merged"),
    [
        ("a.md", "# A\n", "# A\n- theirs\n", "# A\n- ours\n", "# A\n- theirs\n- ours\n"),
        ("a.md", None, "# A\n- theirs\n", "# A\n- ours\n", "# A\n- theirs\n- ours\n"),
        ("a.jsonl", "0\n", "0\n1\n", "0\n1\n", "0\n1\n1\n"),
        ("a.log", None, "started\n", "started\n", "started\nstarted\n"),
        ("a.csv", None, "n\n1\n", "n\n2\n", "n\n1\n2\n"),
    ],
)
def test_notes_and_logs_merge_as_in_a_memory(workspace, here, there, path, base, theirs, ours, merged):
    share(workspace, {path: base} if base else {}, here, there)
    workspace.save(write(there, {path: theirs}))
    assert workspace.save(write(here, {path: ours})).merged == [path]
    assert texts(here)[path] == workspace.read(path).decode() == merged


@local_only
@pytest.mark.parametrize("own", ["", "ours\n"])
@pytest.mark.parametrize("restored", [False, True])
def test_a_copy_of_a_log_in_a_folder_with_no_state_doubles_no_row(workspace, tmp_path, own, restored):
    workspace.write("a.log", b"1\n2\ntheirs\n")
    copy = write(tmp_path / "copy", {"a.log": f"1\n2\n{own}"})
    if restored:
        assert list(workspace.restore(copy).kept) == ["a.log"]
    workspace.save(copy)
    assert workspace.read("a.log").decode() == f"1\n2\ntheirs\n{own}"


@pytest.mark.parametrize("landed", [True, False])
@pytest.mark.parametrize("expired", [False, True])
def test_rows_whose_save_got_no_answer_are_stored_once(workspace, here, there, save_unanswered, landed, expired):
    share(workspace, {"a.log": "0\n"}, here, there)
    workspace.save(append(there, "a.log", "row\n"))
    save_unanswered(append(here, "a.log", "row\n"), landed=landed)
    workspace.save(append(there, "a.log", "row\n"))
    if expired:
        workspace.policy(snapshots_kept=1, snapshot_days=0)
        workspace.clean()
    workspace.save(append(here, "a.log", "last\n"))
    assert texts(here)["a.log"] == workspace.read("a.log").decode() == "0\nrow\nrow\nrow\nlast\n"


@local_only
def test_undoing_an_edit_that_was_merged_without_an_answer_is_saved(workspace, here, save_unanswered):
    workspace.write("notes.md", LINES.replace("one", "ONE").encode())
    save_unanswered(write(here, {"notes.md": LINES.replace("five", "FIVE")}), landed=True)
    workspace.save(write(here, {"notes.md": LINES}))
    assert texts(here)["notes.md"] == workspace.read("notes.md").decode() == LINES.replace("one", "ONE")


@pytest.mark.slow
@local_only
@pytest.mark.parametrize("rows", [2, MAX_MERGED_BYTES // 90])
def test_a_log_of_any_size_merges_a_row_that_was_saved_half_written(workspace, here, there, rows):
    start = ("x" * 99 + "\n") * rows
    share(workspace, {"a.log": start}, here, there)
    workspace.save(append(here, "a.log", "half a"))
    assert workspace.save(append(there, "a.log", "theirs\n")).merged == ["a.log"]
    assert workspace.save(append(here, "a.log", " row\nours\n")).merged == ["a.log"]
    assert texts(here)["a.log"].removeprefix(start) in ("theirs\nhalf a row\nours\n", "half a row\ntheirs\nours\n")


@local_only
def test_a_writer_that_goes_on_from_its_conflict_copy_replaces_it(workspace, here, there, latest):
    for turn in range(3):
        for folder in (here, there):
            workspace.save(write(folder, {"b": f"\0{folder.name} {turn}"}))
    assert sorted(text for path, text in latest().items() if path.startswith("b")) == ["\0here 2", "\0there 2"]
    assert workspace.restore(there).notes() == []
    assert texts(there) == latest()


@local_only
@pytest.mark.parametrize("missed", ["save", "restore"])
@pytest.mark.parametrize("later", ["", "2\n"])
def test_a_state_that_missed_a_turn_of_its_folder_doubles_no_row(workspace, here, tmp_path, missed, later):
    workspace.save(write(here, {"a.log": "0\n"}))
    if later and not (hasattr(os, "listxattr") and os.listxattr(here)):
        pytest.skip("the file system has no extended attributes")
    moved = here.rename(tmp_path / "moved")
    workspace.save(moved)
    if missed == "save":
        workspace.save(append(moved, "a.log", "1\n"))
    else:
        workspace.write("a.log", b"0\n1\n")
        workspace.restore(moved)
    moved.rename(here)
    workspace.save(append(here, "a.log", later))
    assert workspace.read("a.log").decode() == f"0\n1\n{later}"


@local_only
def test_a_state_from_a_backup_doubles_no_row_and_then_merges_again(workspace, here, tmp_path):
    workspace.save(write(here, {"a.log": "0\n"}))
    [states] = tmp_path.glob("*/workspaces")
    shutil.copytree(states, tmp_path / "backup")
    workspace.save(append(here, "a.log", "1\n"))
    shutil.rmtree(states)
    (tmp_path / "backup").rename(states)
    assert not workspace.save(here).changed
    workspace.write("a.log", b"0\n1\n2\n")
    workspace.save(append(here, "a.log", "2\n"))
    assert workspace.read("a.log") == b"0\n1\n2\n2\n"


@local_only
def test_a_file_that_is_put_back_after_an_unanswered_save_with_no_snapshot_stays(
    workspace, here, tmp_path, save_unanswered
):
    away = (here / "b").rename(tmp_path / "away")
    workspace.delete("b")
    save_unanswered(here, landed=True)
    away.rename(here / "b")
    assert workspace.save(here).added == ["b"]


@local_only
def test_rows_are_not_appended_to_a_large_log_that_became_binary(workspace, here):
    workspace.save(write(here, {"a.log": ("x" * 99 + "\n") * (MAX_MERGED_BYTES // 90)}))
    workspace.write("a.log", b"\0packed")
    saved = workspace.save(append(here, "a.log", "ours\n"))
    assert workspace.read(saved.conflicts["a.log"]) == b"\0packed"


@local_only
@pytest.mark.parametrize("answered", [True, False])
def test_a_new_log_is_no_copy_of_one_that_the_folder_never_got(workspace, here, there, save_unanswered, answered):
    workspace.save(write(there, {"a.log": "start\ntheirs\n"}))
    write(here, {"b": "changed"})
    workspace.save(here) if answered else save_unanswered(here, landed=True)
    workspace.save(write(here, {"a.log": "start\nours\n"}))
    assert workspace.read("a.log") == b"start\ntheirs\nstart\nours\n"
