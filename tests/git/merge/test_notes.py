"""Merging notes. A case is the base, ours, theirs and the result, and a slash in it ends a line."""

import random

import pytest

from agentkeep.git.merge.file import Merged, merge_file
from agentkeep.git.merge.notes.edits import MAX_HUNKS, MAX_LINES_COMPARED

LONG = "- The staging database is restored from production every Sunday night"
TABLE = "| check | state |/|---|---|/"
RUNS = "- 2026-03-03: run 3, all green/- 2026-03-02: run 2, all green/- 2026-03-01: run 1, all green/"
SECTION = "## Deploys/We ship on Tuesdays after the standup.//Rollbacks need a second approver.//## Other/x/"

KEPT = {
    "both append": ("a/", "a/o/", "a/t/", "a/t/o/"),
    "both insert at the top": ("# T//- a/", "# T//- o/- a/", "# T//- t/- a/", "# T//- t/- o/- a/"),
    "neighbouring lines": ("a/b/c/", "a/O/c/", "a/b/T/", "a/O/T/"),
    "an edit of the last line, and an append": ("a/b/", "a/O/", "a/b/t/", "a/O/t/"),
    "sections with equal short lines": (
        "## 1/- ok/",
        "## 1/- ok//## o/- ok/",
        "## 1/- ok//## t/- ok/",
        "## 1/- ok//## t/- ok//## o/- ok/",
    ),
    "sections with one date": (
        "x/",
        "x/## 2026-03-01/- o/",
        "x/## 2026-03-01/- t/",
        "x/## 2026-03-01/- t/## 2026-03-01/- o/",
    ),
    "a line that their new section has too": ("x/", "x/- ok/", "x//## t/- ok/", "x/- ok//## t/- ok/"),
    "a detail of the last item": ("- api/", "- api/  - o/", "- api/- web/", "- api/  - o/- web/"),
    "a detail of a task that they move": (
        "- [ ] x/y/# Done/",
        "- [ ] x/  - o/y/# Done/",
        "y/# Done/- [x] x/",
        "y/# Done/- [x] x/  - o/",
    ),
    "sections that they swap": (
        "## A/- Status: open//## B/- Status: open/",
        "## A/- Status: fixed//## B/- Status: open/- o/",
        "## B/- Status: open//## A/- Status: open/",
        "## B/- Status: open/- o//## A/- Status: fixed/",
    ),
    "steps that they renumber": (
        "1. a/2. b/3. c/",
        "1. a/3. c, with care/",
        "1. t/2. a/3. b/4. c/",
        "1. t/2. a/3. c, with care/",
    ),
    "a row for a table that we delete": (
        f"x/{TABLE}| a | 1 |/",
        "x/",
        f"x/{TABLE}| a | 1 |/| t | 1 |/",
        f"x/{TABLE}| t | 1 |/",
    ),
    "rows whose first cells are no keys": (
        f"{TABLE}| x | a |/| x | b |/",
        f"{TABLE}| x | a |/| x | b |/| y | o |/",
        f"{TABLE}| x | a |/| x | b |/| y | t |/",
        f"{TABLE}| x | a |/| x | b |/| y | t |/| y | o |/",
    ),
    "rows dated in words": (
        TABLE,
        f"{TABLE}| Dec 3 | o |/",
        f"{TABLE}| Dec 3 | t |/",
        f"{TABLE}| Dec 3 | t |/| Dec 3 | o |/",
    ),
    "both trim the only entry": (
        "- 2026-03-01: a/",
        "- 2026-03-03: o/",
        "- 2026-03-02: t/",
        "- 2026-03-02: t/- 2026-03-03: o/",
    ),
    "both swap a link in an index": (
        "- [A](a.md) x/",
        "- [O](o.md) y/",
        "- [T](t.md) z/",
        "- [T](t.md) z/- [O](o.md) y/",
    ),
    "both add one task among others": ("x/", "x/- [ ] o/- [ ] s/", "x/- [ ] s/- [ ] t/", "x/- [ ] s/- [ ] t/- [ ] o/"),
    "both create the day's file": (
        None,
        "# 2026-03-01//## Notes/- o/",
        "# 2026-03-01//## Notes/- t/",
        "# 2026-03-01//## Notes/- t/- o/",
    ),
    "ours holds theirs": ("a/", "a/t/o/", "a/t/", "a/t/o/"),
    "theirs holds ours": ("a/", "a/o/", "a/t/o/u/", "a/t/o/u/"),
    "ours holds one entry of theirs": ("- a/", "- a/- s/- o/", "- a/- t/- s/- u/", "- a/- t/- s/- u/- o/"),
    "an insertion in what we delete": ("a/b/c/d/", "a/d/", "a/b/t/c/d/", "a/t/d/"),
    "an insertion in what they rewrite": ("a/b/c/d/", "a/b/o/c/d/", "a/X/Y/d/", "a/X/Y/o/d/"),
    "an append to a file that we replace": ("a/b/", "X/Y/Z/", "a/b/t/", "X/Y/Z/t/"),
    "an append to a file that we delete": ("a/b/", None, "a/b/t/", "t/"),
    "an append to a file that they delete": ("a/b/", "a/b/o/", None, "o/"),
    "a deletion and a trim": ("a//b/", None, "a//", None),
    "both finish a task, and they add one": (
        "- pay/- call Sam/",
        "- pay/",
        "- pay/- book a room/",
        "- pay/- book a room/",
    ),
    "both finish a task and add one": (
        "- [ ] a/- [ ] pay/",
        "- [ ] a/- [ ] call/",
        "- [ ] a/- [ ] book/",
        "- [ ] a/- [ ] book/- [ ] call/",
    ),
    "both fill an empty section": ("# N/_None yet._/", "# N/- o/", "# N/- t/", "# N/- t/- o/"),
    "we pad a table that they update": (
        f"{TABLE}| a | 1 |/| b | 1 |/",
        f"{TABLE}| a  | 1 |/| b  | 1 |/",
        f"{TABLE}| a | 2 |/",
        f"{TABLE}| a | 2 |/",
    ),
    "the same rewording": ("a/b/", "a/X/o/", "a/X/", "a/X/o/"),
    "the same rewrite": ("a/b/c/", "X/Y/c/o/", "X/Y/c/", "X/Y/c/o/"),
    "both create": (None, "# N//- o/", "# N//- t/", "# N//- t/- o/"),
    "both create a copy, and add to it": (None, "a/b/a/b/o/", "a/b/a/b/t/", "a/b/a/b/t/o/"),
    "both create, with no title": (None, "- o/", "- t/", "- t/- o/"),
    "both create under an underlined title": (None, "Note/====//o/", "Note/====//t/", "Note/====//t/o/"),
    "both create a table": (
        None,
        f"# N//{TABLE}| o | 1 |/",
        f"# N//{TABLE}| t | 1 |/",
        f"# N//{TABLE}| t | 1 |/| o | 1 |/",
    ),
    "a long line in two places": ("a/b/", f"a/b/{LONG}/", f"{LONG}/a/b/", f"{LONG}/a/b/"),
    "a row, and text below the table": (
        f"{TABLE}| a | 1 |/",
        f"{TABLE}| a | 1 |/| o | 1 |/",
        f"{TABLE}| a | 1 |//t/",
        f"{TABLE}| a | 1 |/| o | 1 |//t/",
    ),
    "rows of a log with one date": (
        TABLE,
        f"{TABLE}| 2026-03-01 | o |/",
        f"{TABLE}| 2026-03-01 | t |/",
        f"{TABLE}| 2026-03-01 | t |/| 2026-03-01 | o |/",
    ),
    "both take a row off and add one": (
        f"{TABLE}| a | 1 |/| b | 1 |/",
        f"{TABLE}| a | 1 |/| o | 1 |/",
        f"{TABLE}| a | 1 |/| t | 1 |/",
        f"{TABLE}| a | 1 |/| t | 1 |/| o | 1 |/",
    ),
    "we sort a table that they update": (
        f"{TABLE}| c | 1 |/| a | 1 |/| b | 1 |/",
        f"{TABLE}| a | 1 |/| b | 1 |/| c | 1 |/",
        f"{TABLE}| c | 2 |/| a | 2 |/| b | 1 |/",
        f"{TABLE}| a | 2 |/| b | 1 |/| c | 2 |/",
    ),
    "they move a task that we tick": (
        "- [ ] x/y/# Done/",
        "- [x] x/y/# Done/",
        "y/# Done/- [ ] x/",
        "y/# Done/- [x] x/",
    ),
    "both move a line": ("x/y/# Done/", "y/# Done/x/o/", "y/# Done/x/t/", "y/# Done/x/t/o/"),
    "both start a log afresh": (
        RUNS,
        "- 2026-03-04: run 5, all green/",
        "- 2026-03-04: run 4, all green/",
        "- 2026-03-04: run 4, all green/- 2026-03-04: run 5, all green/",
    ),
    "both swap the newest section": (
        "## Run 1/- ok/## Run 2/- ok/",
        "## Run 1/- ok/## Run 4/- ok/",
        "## Run 1/- ok/## Run 3/- ok/",
        "## Run 1/- ok/## Run 3/- ok/## Run 4/- ok/",
    ),
    "frontmatter and the body": ("---/a: 1/---/x/", "---/a: 2/---/x/o/", "---/a: 1/---/t/x/", "---/a: 2/---/t/x/o/"),
    "lines of code that are apart": ("```/a/b/c/```/", "```/O/b/c/```/", "```/a/b/T/```/", "```/O/b/T/```/"),
    "two blocks of code": ("x/", "x/```sh/# o/```/", "x/```sh/# t/```/", "x/```sh/# t/```/```sh/# o/```/"),
    "lines without spaces": (
        "缓存每天清理一次/b/",
        "缓存每天清理两次/我们的/b/",
        "缓存每天清理一次/他们的/b/",
        "缓存每天清理两次/他们的/我们的/b/",
    ),
}

OVERRIDDEN = {
    "one line": ("a/b/c/", "a/O/c/", "a/T/c/", "a/O/c/"),
    "that line alone": (
        "- port is 80/- host is a/- user is x/",
        "- port is 81/- host is o/- user is x/",
        "- port is 80/- host is t/- user is y/",
        "- port is 81/- host is o/- user is y/",
    ),
    "one of a numbered series": (
        "- port 80 is dev/- port 90 is live/",
        "- port 80 is dev/- port 91 is live/",
        "- port 80 is dev/- port 92 is live/",
        "- port 80 is dev/- port 91 is live/",
    ),
    "we delete what they reword": ("a/ship on Monday/", "a/", "a/ship on Friday/", "a/"),
    "we reword what they delete": ("a/ship on Monday/", "a/ship on Friday/", "a/", "a/ship on Friday/"),
    "entries above a date": (
        "- a/Last updated: never/",
        "- a/- o/Last updated: 2 March/",
        "- a/- t/Last updated: Monday/",
        "- a/- t/- o/Last updated: 2 March/",
    ),
    "sections above a footer": (
        "## Run 1/a/## Run 2/b/_Written on Monday_/",
        "## Run 1/a/## Run 2/b/## Run 4/o/_Written on Friday_/",
        "## Run 1/a/## Run 2/b/## Run 3/t/_Written on Tuesday_/",
        "## Run 1/a/## Run 2/b/## Run 3/t/## Run 4/o/_Written on Friday_/",
    ),
    "a table, a new entry and a folding": (
        f"{TABLE}| ci | ok |/| db | ok |//{RUNS}",
        f"{TABLE}| ci | red |/| db | ok |//- 2026-03-05: run 5, all green/- Before that: three quiet runs/",
        f"{TABLE}| ci | slow |/| db | full |//- 2026-03-04: run 4, all green/- 2026-03-01 to 03: all green/",
        f"{TABLE}| ci | red |/| db | full |//- 2026-03-04: run 4, all green/- 2026-03-05: run 5, all green/"
        "- Before that: three quiet runs/",
    ),
    "foldings of different lengths": (
        RUNS,
        "- 2026-03-03: run 3, all green/- two older runs/",
        "- run 1 to run 3, all green/",
        "- 2026-03-03: run 3, all green/- two older runs/",
    ),
    "foldings of which one resembles an old line": (
        "- a/- b/- Earlier, all was quiet/",
        "- Earlier, all was calm/",
        "- three runs/",
        "- Earlier, all was calm/",
    ),
    "an entry with an older date beside a folding": (
        RUNS,
        "- three runs/",
        "- 2026-02-27: a slow run/- all green/",
        "- 2026-02-27: a slow run/- three runs/",
    ),
    "a number in the middle of a series": ("v 1/v 2/v 3/", "v 1/v 20/v 3/", "v 1/v 22/v 3/", "v 1/v 20/v 3/"),
    "an item reworded freely, and a new one": (
        "- the cache is warm/",
        "- the cache is cold/",
        "- we dropped the old cache today/- pay/",
        "- the cache is cold/- pay/",
    ),
    "a paragraph that gains a sentence": (
        "We ship on Tuesdays./Ask in the channel./",
        "We ship on Mondays./Ask in the room./",
        "We ship on Fridays./Ask in the thread./Support must know./",
        "We ship on Mondays./Ask in the room./",
    ),
    "one of two lines that they reword, and a new one": (
        "the host is a/the port is 1/",
        "the host is a/the port is 2/",
        "the host is b/the port is 3/new/",
        "the host is b/the port is 2/new/",
    ),
    "undated entries beside foldings": (
        "- a/- b/- c/",
        "- o/- Older: 3 runs/",
        "- t/- Earlier, small fixes/",
        "- t/- o/- Older: 3 runs/",
    ),
    "sections above foldings": (
        "## Run 2/b//## Run 1/a/",
        "## Run 4/o//Older runs: 2/",
        "## Run 3/t//Earlier, all was well./",
        "## Run 3/t//## Run 4/o//Older runs: 2/",
    ),
    "entries of the newest date beside foldings": (
        RUNS,
        "- 2026-03-03: o/- Older: quiet/",
        "- 2026-03-03: t/- Earlier: green/",
        "- 2026-03-03: t/- 2026-03-03: o/- Older: quiet/",
    ),
    "a long line under two headings": (
        "# A/a/# B/b/",
        f"# A/a/# B/b/{LONG}/",
        f"# A/a/{LONG}/# B/b/",
        f"# A/a/# B/b/{LONG}/",
    ),
    "a paragraph that they wrap anew": (
        "We ship after the/standup. Never on a Friday or/before a holiday./",
        "We ship after the/standup. Never on a Monday or/before a holiday./",
        "We ship/after the standup. Never/on a Friday or before/a holiday./",
        "We ship after the/standup. Never on a Monday or/before a holiday./",
    ),
    "a section": (
        SECTION,
        "## Deploys/Releases leave weekly.//Undoing one takes two people.//## Other/x/",
        "## Deploys/Every Tuesday is release day.//Ask first.//Rollbacks need an approver.//Tell us.//## Other/x/",
        "## Deploys/Releases leave weekly.//Undoing one takes two people.//## Other/x/",
    ),
    "a sentence that they split": (
        "We ship on Tuesdays after the standup ends./Ask in the channel./",
        "We ship on Mondays after the standup ends./Ask in the room./",
        "We ship on Tuesdays after./The standup ends early./Ask in the new channel./",
        "We ship on Mondays after the standup ends./Ask in the room./",
    ),
    "a paragraph, and a new section each": (
        "## Now/All is well./",
        "## Now/Trouble.//## O/o/",
        "## Now/Quiet.//## T/t/",
        "## Now/Trouble.//## T/t//## O/o/",
    ),
    "one new key": (
        f"{TABLE}| a | 1 |/",
        f"{TABLE}| n | o |/| a | 1 |/",
        f"{TABLE}| a | 1 |/| n | t |/",
        f"{TABLE}| n | o |/| a | 1 |/",
    ),
    "one new table": (
        "x/",
        f"x//## S/{TABLE}| a | o |/| c | 1 |/",
        f"x//## S/{TABLE}| a | t |/| b | 1 |/",
        f"x//## S/{TABLE}| a | o |/| b | 1 |/| c | 1 |/",
    ),
    "two new tables with one key": (
        "x/",
        f"x/o/{TABLE}| a | o |/",
        f"x/t/{TABLE}| a | t |/",
        f"x/t/o/{TABLE}| a | o |/",
    ),
    "files from one template": (None, "# N/## Now/o/", "# N/## Now/t/", "# N/## Now/o/"),
    "files with one key": (None, f"{TABLE}| a | o |/", f"{TABLE}| a | t |/", f"{TABLE}| a | o |/"),
    "frontmatter keeps git's rule": (
        "---/a: 1/---/x/",
        "---/a: 1/o: 1/---/x/",
        "---/a: 1/t: 1/---/x/t/",
        "---/a: 1/o: 1/---/x/t/",
    ),
    "so does code": ("```/a/```/", "```/a/o/```/", "```/a/t/```/x/", "```/a/o/```/x/"),
}


def texts(case, ending="\n"):
    return [None if version is None else version.replace("/", ending).encode() for version in case]


@pytest.mark.parametrize("ending", ["\n", "\r\n"], ids=["LF", "CRLF"])
@pytest.mark.parametrize("case", KEPT.values(), ids=KEPT)
def test_both_changes_stay(case, ending):
    *versions, merged = texts(case, ending)
    assert merge_file("notes.md", *versions, "keep-both") == Merged(merged)


@pytest.mark.parametrize("case", OVERRIDDEN.values(), ids=OVERRIDDEN)
def test_the_saver_wins_only_the_conflict(case):
    *versions, merged = texts(case)
    assert merge_file("notes.md", *versions, "keep-both") == Merged(merged, overridden=True)


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "merged"),
    [
        (b"a", b"a\no", b"a\nt", b"a\nt\no"),
        (b"a", b"a\no\n", b"a\nt", b"a\nt\no\n"),
        (b"a\nb\n", b"a\r\nb\r\no\r\n", b"T\nb\nt\n", b"T\r\nb\r\nt\r\no\r\n"),
        (b"a\r\n\r\nb\r\n", b"a\r\n\r\nb\r\n\no\n", b"a\r\n\r\nb\r\nt\n", b"a\r\n\r\nb\r\nt\n\no\n"),
        (b"a\n", b"\xef\xbb\xbfa\no\n", b"t\na\n", b"\xef\xbb\xbft\na\no\n"),
        (b"caf\xe9\n", b"caf\xe9\n\xe0 o\n", b"caf\xe9\nt\n", b"caf\xe9\nt\n\xe0 o\n"),
    ],
)
def test_how_a_file_is_saved_is_no_change_to_its_lines(base, ours, theirs, merged):
    assert merge_file("notes.md", base, ours, theirs, "keep-both") == Merged(merged)


@pytest.mark.parametrize("path", ["a.markdown", "a.mdx", "a.rst", "a.txt", "D/A.MD", "a.yaml", "a.toml", "a.py", "md"])
def test_only_notes_merge_this_way(path):
    is_note = not path.endswith(("yaml", "toml", "py")) and path != "md"
    expected = Merged(b"a\nt\no\n") if is_note else Merged(b"a\no\n", overridden=True)
    assert merge_file(path, b"a\n", b"a\no\n", b"a\nt\n", "keep-both") == expected


def test_a_one_line_text_file_that_both_created_is_a_value():
    assert merge_file("cursor.txt", None, b"42", b"41\n", "keep-both") == Merged(b"42", overridden=True)
    assert merge_file("cursor.txt", None, b"42", b"42\n", "keep-both") == Merged(b"42\n")


@pytest.mark.parametrize(
    ("case", "conflict"),
    [
        pytest.param(("1/2/", "1/", "1/2/3/", "1/3/"), False, id="an append"),
        pytest.param(("1/", "1/2/", "1/3/", "1/2/3/"), False, id="a deletion goes back to its place"),
        pytest.param(("1/2/", "1/", "1/other/", "1/"), True, id="reworded beyond recognition"),
        pytest.param(("1/2/", "1/", "1/in/two lines/", "1/"), True, id="rewritten"),
        pytest.param(("1/2/", "1/", "both in one/", "both in one/"), True, id="folded with others"),
    ],
)
def test_an_undo_conflicts_with_whatever_took_the_place_of_its_lines(case, conflict):
    *versions, merged = texts(case)
    assert merge_file("notes.md", *versions, "undo") == Merged(merged, conflict)


@pytest.mark.parametrize("seed", range(4))
def test_no_line_is_lost_in_silence_or_made_up_however_muddled_the_edits(seed):
    rng = random.Random(seed)
    forms = ["", "", "- ok", "---", "```", "|---|", "## S{}", "## Run {}", "- item {}", "| k{} | v |", "| k | {} |"]
    forms += ["Name: {}", "- 2026-03-01: run {}", "text {} here", "- [ ] task {}", LONG + " {}"]
    numbers = iter(range(10**6))

    def some(count):
        return [rng.choice(forms).format(f"{next(numbers)}x") + "\n" for _ in range(count)]

    def edited(lines):
        lines = list(lines)
        for _ in range(rng.randint(1, 4)):
            at, moved = rng.randint(0, len(lines)), [lines.pop()] if lines and rng.random() < 0.2 else []
            lines[at : at + rng.choice([0, 0, 1, 3])] = moved or some(rng.choice([0, 1, 1, 3]))
        return lines

    for _ in range(500):
        base = some(rng.randint(0, 14))
        ours, theirs = edited(base), edited(base)
        merged = merge_file("a.md", *("".join(each).encode() for each in (base, ours, theirs)), "keep-both")
        lines = merged.content.decode().splitlines(keepends=True)
        wrote = [{line for line in side if "x" in line[2:]} - set(base) for side in (ours, theirs)]
        assert set(lines) <= {*ours, *theirs}
        assert all(lines.count(line) == 1 for line in wrote[0])
        assert all(lines.count(line) == 1 or (merged.overridden and line not in lines) for line in wrote[1])


def test_a_megabyte_of_equal_lines_keeps_an_edit_at_each_end():
    base = b"a\n" * 500_000
    assert merge_file("a.md", base, b"o\n" + base, base + b"t\n", "keep-both") == Merged(b"o\n" + base + b"t\n")


@pytest.mark.slow
@pytest.mark.parametrize("count", [MAX_HUNKS * 16, MAX_LINES_COMPARED * 2], ids=["hunks", "lines"])
def test_what_is_too_muddled_to_compare_is_one_conflict(count):
    rng = random.Random(0)
    base, ours, theirs = (b"".join(rng.choices([b"a\n", b"b\n"], k=count)).join([b"%d\n" % n] * 2) for n in range(3))
    assert merge_file("a.md", base, ours, theirs, "keep-both") == Merged(ours, overridden=True)
