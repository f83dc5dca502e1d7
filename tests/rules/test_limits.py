from dataclasses import replace

import pytest

from agentkeep.rules.config import default_workflow
from agentkeep.rules.limits import Admission, FileChange, admit, judge, patch_size


def config(profile="standard", **changed):
    return replace(default_workflow(profile, "default").memories[0], **changed)


def broken(memory, *changes, before=0, after=1, patch=0):
    found = judge(memory, changes, count_before=before, count_after=after, patch_size=patch)
    return [(each.rule, each.path, each.limit, each.actual) for each in found]


@pytest.mark.parametrize(
    ("glob", "inside", "outside"),
    [
        ("memory/default/*.json", "a.json", "old/a.json"),
        ("*.json", "old/deep/.a.json", "a.jsonl"),
        ("./*.json", "a.json", "old/a.json"),
        ("data/*.csv", "data/a.csv", "x/data/a.csv"),
        ("runs/**", "runs/1/log", "runs"),
        ("runs/", "runs/1/log", "runs.md"),
        ("runs/**.md", "runs/1/a.md", "runs/1/a.txt"),
        ("**/*.md", "a.md", "a.MD"),
        ("q-*/**/*", "q-1/a", "q-1"),
        ("*.{md,txt}", "a.txt", "a.csv"),
        ("day-[0-9]?", "day-1a", "day-a1"),
        ("a+(b).md", "a+(b).md", "aab.md"),
        ("*a" * 40 + "*b", "a" * 200 + "b", "a" * 200),
        ("**/a/" * 20 + "b", "a/" * 60 + "b", "a/" * 60 + "c"),
    ],
    ids=range(14),
)
def test_a_glob_admits_only_what_it_names(glob, inside, outside):
    admission = admit(config(file_glob=(glob,)), [inside, outside])
    assert [(each.rule, each.path) for each in admission.violations] == [("file-glob", outside)]


def test_with_no_lists_every_file_is_admitted():
    assert admit(config(), ["Makefile", "a/b.bin"]) == Admission([], [])


def test_extensions_are_compared_without_case():
    admission = admit(config(allowed_extensions=(".md", ".tar.gz")), ["A.MD", "a.tar.gz", "a.md.exe", "a.md/README"])
    assert [(each.path, each.actual) for each in admission.violations] == [("a.md.exe", ".exe"), ("a.md/README", "")]


def test_gh_aw_skips_and_names_what_standard_refuses():
    lists = {"file_glob": ("memory/default/*",), "allowed_extensions": (".md",)}
    written = ["a.md", "a.txt", "old/a.txt"]
    skipping = admit(config("gh-aw", **lists), written)
    assert [each.path for each in skipping.skipped] == ["a.txt", "old/a.txt"]
    assert "a.txt has none of the allowed-extensions" in skipping.skipped[0].reason
    assert skipping.violations == []
    assert len(admit(config(**lists), written).violations) == 3


def test_a_file_may_be_exactly_the_limit():
    assert broken(config(), FileChange("notes.md", None, b"x" * 10_240)) == []
    (violation,) = judge(
        config(), [FileChange("notes.md", None, b"x" * 10_241)], count_before=0, count_after=1, patch_size=0
    )
    assert violation.message == (
        'notes.md is 10,241 bytes; max-file-size for memory "default" is 10,240. Raise max-file-size or split the file.'
    )


@pytest.mark.parametrize(("new", "accepted"), [(None, True), (b"x" * 8, True), (b"y" * 9, True), (b"x" * 10, False)])
def test_a_file_past_a_lowered_limit_may_do_anything_but_grow(new, accepted):
    assert (broken(config(max_file_size=5), FileChange("a", b"x" * 9, new)) == []) == accepted


@pytest.mark.parametrize(("before", "after", "accepted"), [(2, 3, True), (3, 4, False), (9, 9, True), (9, 10, False)])
def test_standard_counts_the_files_in_the_memory(before, after, accepted):
    assert (broken(config(max_file_count=3), before=before, after=after) == []) == accepted


def test_gh_aw_counts_the_changed_files():
    memory, changes = config("gh-aw", max_file_count=2), [FileChange(name, None, b"x") for name in "abc"]
    assert broken(memory, *changes[:2], before=500, after=502) == []
    assert broken(memory, *changes, after=3) == [("max-file-count", None, 2, 3)]


def test_gh_aw_measures_growth_file_by_file_and_standard_the_diff():
    changes = [FileChange("a", b"12", b"abcde"), FileChange("b", b"x" * 99, None), FileChange("c", None, b"z")]
    assert patch_size(config("gh-aw"), changes, diff_size=len) == 4
    assert patch_size(config(), changes, diff_size=len) == 3


@pytest.mark.parametrize(("profile", "largest"), [("standard", 10_240), ("gh-aw", 12_288)])
def test_only_gh_aw_has_slack(profile, largest):
    assert broken(config(profile), patch=largest) == []
    assert broken(config(profile), patch=largest + 1) == [("max-patch-size", None, 10_240, largest + 1)]


def test_a_patch_past_the_ceiling_is_not_told_to_raise_the_limit():
    (violation,) = judge(config(), [], count_before=0, count_after=0, patch_size=200_000)
    assert "cannot be raised past 102,400" in violation.message


def test_every_broken_rule_is_listed():
    changes = [FileChange("a", None, b"xx"), FileChange(".gitattributes", None, b"x" * 3000)]
    found = broken(config(max_file_size=1, max_file_count=1), *changes, after=2, patch=20_000)
    assert [rule for rule, *_ in found] == ["max-file-size"] * 2 + ["path", "max-file-count", "max-patch-size"]
