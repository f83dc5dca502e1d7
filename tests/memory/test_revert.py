"""A revert takes back one commit's lines, and nothing else."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.memories import Memory

BRANCH = "memory/default"
local_only = pytest.mark.local_only


def revert(memory, commit, force=False, **query):
    return memory.post("/revert", {"commit": commit, "force": force}, **query)


def test_a_revert_undoes_one_commit_and_keeps_later_ones(memory, stored):
    memory.save({"log.jsonl": "1\n", "a.md": "a\n"}).ok()
    wrong = memory.save({"log.jsonl": "1\n2\n", "a.md": None, "b.md": "b\n"}).ok()["commit"]
    memory.save({"log.jsonl": "1\n2\n3\n"}).ok()

    assert memory.post("/revert", {"commit": wrong[:10]}, wait="push").ok()["pushed"]

    assert stored() == {"log.jsonl": "1\n3\n", "a.md": "a\n"}


@pytest.mark.slow
@pytest.mark.parametrize("rule", ["keep-both", "ours"])
def test_only_that_commits_line_goes_even_if_it_created_the_file(api, repo, rule):
    memory = Memory(api, repo.url, merge=rule)
    commits = [memory.append("notes.md", f"- note {number}\n") for number in range(1, 6)]

    assert revert(memory, commits[2]).ok()["overridden"] == []
    assert memory.texts() == {"notes.md": "- note 1\n- note 2\n- note 4\n- note 5\n"}
    revert(memory, commits[0]).ok()
    assert memory.texts() == {"notes.md": "- note 2\n- note 4\n- note 5\n"}


def test_a_second_revert_changes_nothing_and_says_so_until_the_first_is_reverted(memory):
    commits = [memory.append("log.jsonl", '"ok"\n') for _ in range(3)]
    first = revert(memory, commits[1]).ok()

    second = revert(memory, commits[1], force=True).ok()

    assert (second["changed"], second["commit"], memory.texts()) == (
        False,
        first["commit"],
        {"log.jsonl": '"ok"\n' * 2},
    )
    assert "reverted already" in second["warnings"][0]
    revert(memory, first["commit"]).ok()
    assert memory.texts() == {"log.jsonl": '"ok"\n' * 3}
    assert revert(memory, commits[1]).ok()["changed"]


@local_only
def test_two_reverts_at_once_bring_a_row_back_once(memory):
    memory.save({"log.jsonl": "1\n2\n"}).ok()
    trimmed = memory.save({"log.jsonl": "1\n"}).ok()["commit"]

    with ThreadPoolExecutor(2) as pool:
        changed = sorted(pool.map(lambda _: revert(memory, trimmed).ok()["changed"], range(2)))

    assert (changed, memory.texts()) == ([False, True], {"log.jsonl": "1\n2\n"})


@local_only
def test_a_revert_by_git_counts_and_a_message_that_only_claims_one_does_not(memory, repo):
    wrong, _ = (memory.save({"log.jsonl": "x\n" * count}).ok()["commit"] for count in (1, 2))
    claim = f"This reverts commit {wrong}."
    memory.save({"other.md": "a\n"}, message=f"Revert\n\n{claim}\n\nReverts: {wrong}").ok()
    assert revert(memory, wrong, dry_run=True).ok()["changed"]

    repo.commit(BRANCH, {f"{BRANCH}/log.jsonl": "x\n"}, message=f"Revert\n\n{claim}")
    assert not revert(memory, wrong).ok()["changed"]


@pytest.mark.parametrize("reworded", ["- The API is at /v2, not /v1\n", "- Something else entirely\n"])
def test_a_line_that_was_reworded_stops_it_until_it_is_forced(memory, reworded):
    memory.append("notes.md", "- first\n")
    wrong = memory.append("notes.md", "- The API is at /v1\n")
    rewording = memory.save({"notes.md": f"- first\n{reworded}"}).ok()["commit"]
    head = memory.append("notes.md", "- later\n")

    for dry_run in (True, False):
        assert revert(memory, wrong, dry_run=dry_run).refused(409, "revert_conflict")["paths"] == ["notes.md"]
    assert memory.head() == head

    assert revert(memory, wrong, force=True).ok()["overridden"] == ["notes.md"]
    assert memory.texts() == {"notes.md": "- first\n- later\n"}
    assert memory.status()["overrides"][0]["lost_commit"] == rewording


@local_only
def test_reverting_the_rewording_first_clears_the_way(memory):
    wrong = memory.append("notes.md", "- The API is at /v1\n")
    rewording = memory.save({"notes.md": "- The API is at /v2\n"}).ok()["commit"]

    revert(memory, rewording).ok()
    revert(memory, wrong).ok()

    assert memory.texts() == {}


@local_only
def test_a_line_that_is_gone_is_not_mistaken_for_the_one_that_came_in_its_place(memory):
    memory.append("notes.md", "- first\n")
    wrong = memory.append("notes.md", "- the build is slow\n")
    memory.save({"notes.md": "- first\n"}).ok()
    memory.append("notes.md", "- the build is green\n")

    assert not revert(memory, wrong, force=True).ok()["changed"]


@local_only
@pytest.mark.parametrize(
    ("path", "versions", "left"),
    [
        ("a.csv", ["h\n1\n", "h\n1\n2\n"], "h\n2\n"),
        ("a.md", ["a\nb\n", "a\n", "a\nc\n"], "a\nb\nc\n"),
        ("a.json", [json.dumps(list(range(count)), indent=1) for count in (1, 2, 3)], "[\n 0,\n 2\n]"),
    ],
    ids=["a table keeps its header", "a line returns to its place", "an array loses one item"],
)
def test_each_kind_of_file_loses_only_that_change(memory, path, versions, left):
    commits = [memory.save({path: text}).ok()["commit"] for text in versions]
    revert(memory, commits[-2]).ok()
    assert memory.texts() == {path: left}


def test_a_large_commit_is_previewed_and_reverted_past_the_patch_limit(memory, repo):
    large = repo.commit(BRANCH, {f"{BRANCH}/{name}.md": f"{name}\n" * 3000 for name in "abc"})

    preview = revert(memory, large, dry_run=True).ok()
    assert (preview["dry_run"], preview["diff"].count("\n-a"), memory.head()) == (True, 3000, large)

    assert revert(memory, large).ok()["patch_size"] > 10_240
    assert memory.texts() == {}


@local_only
@pytest.mark.parametrize("path", ["a.md", "a.jsonl"])
@pytest.mark.parametrize("by_revert", [False, True], ids=["written again", "brought back"])
def test_an_equal_line_is_that_commits_own_only_if_a_revert_brought_it_back(memory, path, by_revert):
    _, wrong, removal, _ = (memory.save({path: text}).ok()["commit"] for text in ("1\n", "1\n2\n", "1\n", "0\n1\n"))
    assert revert(memory, removal).ok() if by_revert else memory.append(path, "2\n")

    revert(memory, wrong).ok()

    assert memory.texts() == {path: "0\n1\n" if by_revert else "0\n1\n2\n"}


@local_only
def test_what_was_added_to_a_json_file_outlives_the_commit_that_created_it(memory):
    created = memory.save({"a.json": '{"n": 1, "seen": ["wrong"]}'}).ok()["commit"]
    memory.save({"a.json": '{"n": 1, "seen": ["wrong", "later"]}'}).ok()

    revert(memory, created).ok()

    assert memory.texts() == {"a.json": '{"seen": ["later"]}'}


@local_only
def test_a_revert_that_had_to_skip_a_file_can_be_finished(api, repo):
    memory = Memory(api, repo.url, profile="gh-aw")
    memory.save({"a.md": "a\n", "b.txt": "b\n"}).ok()
    deletion = memory.save({"a.md": None, "b.txt": None}).ok()["commit"]
    memory.configure(allowed_extensions=[".md"])
    assert revert(memory, deletion).ok()["skipped"] == ["b.txt"]

    memory.configure(allowed_extensions=[".md", ".txt"])
    revert(memory, deletion).ok()

    assert memory.texts() == {"a.md": "a\n", "b.txt": "b\n"}
