"""`agentkeep memory import`."""

import pytest

from tests.support.folders import write
from tests.support.memories import Memory, wire
from tests.support.texts import github_token

local_only = pytest.mark.local_only


def imported(memory, files, force=False, **query):
    return memory.post("/import", {"files": wire(files), "force": force}, **query)


def test_a_folder_far_past_the_patch_limit_comes_in_as_one_commit(command, memory, stored, tmp_path):
    notes = {f"topics/{number}.md": f"Fact {number}.\n" * 500 for number in range(30)}
    folder = write(tmp_path / "notes", notes | {".git/HEAD": "ref"})

    assert "+Fact 7." in command("memory", "import", folder, "--agent", "scout", "--dry-run").stdout
    assert memory.head() is None
    assert ".git is left out" in command("memory", "import", folder, "--agent", "scout").stderr

    assert (stored(), len(memory.get("/log").ok()["commits"])) == (notes, 1)


def test_what_the_memory_has_stays_and_a_second_import_changes_nothing(memory):
    memory.save({"own.md": "own\n", "a.md": "# A\n- old\n", "log.csv": "h\n1\n"}).ok()
    files = {"a.md": "# A\n- new\n", "log.csv": "h\r\n2\r\n2\r\n", "new.jsonl": "1"}

    imported(memory, files).ok()
    memory.append("new.jsonl", "\n2\n")

    assert not imported(memory, files).ok()["changed"]
    texts = {path: text.split() for path, text in memory.texts().items()}
    assert texts["log.csv"] == ["h", "1", "2", "2"]
    assert (texts["own.md"], texts["a.md"], texts["new.jsonl"]) == (
        ["own"],
        ["#", "A", "-", "old", "-", "new"],
        ["1", "2"],
    )


@local_only
def test_a_file_that_does_not_merge_stops_it_until_it_is_forced(memory):
    memory.save({"state.yaml": "a: 1\n"}).ok()
    files = {"state.yaml": "a: 2\n", "b.md": "b\n"}

    assert imported(memory, files).refused(409, "import_conflict")["paths"] == ["state.yaml"]
    assert memory.texts() == {"state.yaml": "a: 1\n"}

    assert imported(memory, files, force=True).ok()["overridden"] == memory.status()["overridden"] == ["state.yaml"]


@local_only
def test_every_other_rule_applies(api, repo):
    memory = Memory(api, repo.url, max_file_count=2, max_file_size=50, allowed_extensions=[".md"])

    refused = imported(memory, {"a.md": "x" * 51, "b.txt": "b", "c.md": github_token()}).refused(422)

    rules = {each["rule"] for each in refused["violations"]}
    assert rules == {"max-file-count", "max-file-size", "allowed-extensions", "threat"}


@pytest.mark.slow
@local_only
def test_a_folder_that_cannot_be_imported_is_named(command, tmp_path):
    def fails(exits):
        return command("memory", "import", tmp_path / "notes", "--agent", "scout", exits=exits).stderr

    assert "Check the path" in fails(2)
    (tmp_path / "notes").mkdir()
    assert "holds no files" in fails(2)
    (write(tmp_path / "notes", {"a.md": "a"}) / "link.md").symlink_to("a.md")
    assert "link.md" in fails(65)


@local_only
def test_importing_an_edited_folder_again_adds_only_what_is_new_in_it(memory):
    def notes(*lines):
        return {"a.md": "\n".join(["# F", "", "## Facts", *lines, ""])}

    imported(memory, notes("- [ ] pay", "- [ ] call", "- DB is in Tokyo", "- b")).ok()
    memory.save(notes("- [x] pay", "- [ ] call", "- b", "- agent")).ok()

    for added in (["- mine"], ["- mine", "- more"]):
        imported(memory, notes("- [ ] pay", "- [x] call", "- DB is in Tokyo", "- b", *added)).ok()
        assert memory.texts() == notes("- [x] pay", "- [x] call", "- b", "- agent", *added)
