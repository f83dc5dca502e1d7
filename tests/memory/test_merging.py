"""Two writers that start from one commit. The merger's own cases are in tests/git/merge."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.memories import Memory, wire, workflow
from tests.support.work import eventually

BRANCH = "memory/default"
STATE = """\
| Check | State |
|---|---|
| build | {} |
| deploy | {} |

## History
{}
"""
OLD_RUNS = "- 2026-03-03: fixed the login test\n- 2026-03-02: labelled four issues\n- 2026-03-01: nothing to do"


def merged(memory, base, first, second, path="notes.md"):
    """The file, and whether the second save overrode the first."""
    start = memory.save({path: base}).ok()["commit"]
    memory.send({path: first}, start).ok()
    saved = memory.send({path: second}, start).ok()
    return memory.texts()[path], saved["overridden"] == [path]


def test_two_appended_lines_both_stay(memory):
    assert merged(memory, "a\n", "a\nfirst\n", "a\nsecond\n") == ("a\nfirst\nsecond\n", False)


@pytest.mark.slow
def test_a_crowd_of_writers_keeps_every_line_once(api, repo, stored, backend_kind):
    writers = 1000 if backend_kind == "local" else 100  # moto copies the whole table for each transaction
    memory = Memory(api, repo.url, max_file_size=100_000)
    base = memory.save({"notes.md": "# Notes\n"}).ok()["commit"]
    lines = [f"- writer {number} saw a flaky test" for number in range(writers)]

    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda line: memory.send({"notes.md": f"# Notes\n{line}\n"}, base).ok(), lines))
    eventually(lambda: memory.status()["state"] == "pushed")

    assert sorted(stored()["notes.md"].splitlines()) == sorted(["# Notes", *lines])
    assert not any(reply["overridden"] for reply in replies)


def test_two_items_appended_to_an_array_both_stay(memory):
    text, overridden = merged(memory, *(json.dumps({"seen": each}) for each in ([1], [1, 2], [1, 3])), path="a.json")
    assert (json.loads(text), overridden) == ({"seen": [1, 2, 3]}, False)


def test_entries_above_a_line_that_both_rewrite_stay(memory):
    versions = (f"- a\n{entry}Last updated: {day}\n" for entry, day in [("", "-"), ("- b\n", "Mon"), ("- c\n", "Tue")])
    assert merged(memory, *versions) == ("- a\n- b\n- c\nLast updated: Tue\n", True)


def test_a_table_a_new_entry_and_a_folding_in_each_save(memory):
    first, second = "- 2026-03-04: closed a stale issue\n", "- 2026-03-05: raised the timeout\n"
    text, overridden = merged(
        memory,
        STATE.format("green", "idle", OLD_RUNS),
        STATE.format("red", "running", first + "- Earlier: three routine runs"),
        STATE.format("amber", "idle", second + "- 1 to 3 March: small fixes"),
    )
    assert (text, overridden) == (STATE.format("amber", "running", f"{first}{second}- 1 to 3 March: small fixes"), True)


def test_an_entry_that_the_saver_has_too_stays_once(memory):
    assert merged(memory, "a\n", "a\nb\n", "a\nb\nc\n") == ("a\nb\nc\n", False)


def test_two_rewordings_of_a_section_are_never_mixed(memory):
    base = "## Deploys\nWe ship on Tuesdays.\nRollbacks need two people.\n## End\n"
    first = "## Deploys\nTuesday is release day.\nAsk before undoing one.\nThen tell support.\n## End\n"
    second = "## Deploys\nReleases leave weekly.\nUndoing takes a second approver.\n## End\n"
    assert merged(memory, base, first, second) == (second, True)


@pytest.mark.slow
@pytest.mark.parametrize("base", ["## Now\nAll is well.\n", None], ids=["a section", "a new file"])
def test_notes_that_others_appended_below_a_rewrite_outlive_it(memory, base):
    start = base and memory.save({"notes.md": "# N\n" + base}).ok()["commit"]
    memory.save({"notes.md": "# N\n## Now\nQuiet.\nNothing to do.\n"}).ok()
    for note in ("Pay the bill.\n", "Call support.\n"):
        memory.append("notes.md", note)

    change = {"base": start, "files": wire({"notes.md": "# N\n## Now\nTrouble!\n"}), "from_empty": True}
    assert memory.post("/commits", change).ok()["overridden"] == ["notes.md"]

    assert memory.texts() == {"notes.md": "# N\n## Now\nTrouble!\nPay the bill.\nCall support.\n"}


def test_merge_ours_gives_every_touching_edit_to_the_saver(api, repo):
    memory = Memory(api, repo.url, merge="ours")
    assert merged(memory, "a\n", "a\nfirst\n", "a\nsecond\n") == ("a\nsecond\n", True)
    assert memory.agent.get("").ok()["memories"][0]["merge"] == "ours"

    assert "merge" not in memory.configure(merge="keep-both")["memories"][0]
    assert "keep-both" in memory.agent.put("/workflow", workflow({"merge": "union"})).refused(422)["detail"]


@pytest.mark.parametrize(("from_empty", "text"), [(False, "# N\nsecond\n"), (True, "# N\nfirst\nsecond\n")])
def test_a_null_base_overwrites_unless_the_memory_was_empty(memory, from_empty, text):
    memory.save({"notes.md": "# N\nfirst\n"}).ok()

    memory.post("/commits", {"base": None, "files": wire({"notes.md": "# N\nsecond\n"}), "from_empty": from_empty}).ok()

    assert memory.texts() == {"notes.md": text}


def test_a_merge_may_reach_twice_the_size_limit_and_no_further(api, repo):
    memory = Memory(api, repo.url, max_file_size=20)
    base = memory.save({"a.md": "#\n"}).ok()["commit"]

    first, second, third = (memory.send({"a.md": f"#\n{letter * 17}\n"}, base) for letter in "abc")

    assert first.ok()["warnings"] == []
    assert "a.md is 38 bytes" in second.ok()["warnings"][0]
    assert "twice" in third.refused(422, "rules_broken")["violations"][0]["message"]
    memory.send({"a.md": memory.texts()["a.md"] + "d\n"}, memory.head()).refused(422, "rules_broken")


def test_deleting_a_file_leaves_the_lines_that_the_deleter_never_saw(memory):
    base = memory.save({"a.md": "old\n"}).ok()["commit"]
    memory.append("a.md", "new\n")

    saved = memory.send({"a.md": None}, base).ok()

    assert (saved["files"], "a.md stays" in saved["warnings"][0]) == (wire({"a.md": "new\n"}), True)


@pytest.mark.parametrize(("rule", "text"), [("keep-both", "a\nby hand\nsaved\n"), ("ours", "a\nsaved\n")])
def test_a_line_that_a_person_pushed_meanwhile_is_merged_by_the_same_rule(api, repo, stored, rule, text):
    memory = Memory(api, repo.url, merge=rule)
    base = memory.save({"a.md": "a\n"}).ok()["commit"]
    repo.commit(BRANCH, {f"{BRANCH}/a.md": "a\nby hand\n"})

    memory.send({"a.md": "a\nsaved\n"}, base, wait="push").ok()

    assert stored() == {"a.md": text}
