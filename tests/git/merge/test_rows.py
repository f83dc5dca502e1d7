"""Merging `.jsonl` files. In the tables, each letter is a row."""

import random

import pytest

from agentkeep.git.merge.file import Merged, keeps_both_appends, merge_file


def rows(names, ending="\n"):
    return None if names is None else "".join(f'{{"row": "{name}"}}{ending}' for name in names).encode()


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("base", "ours", "theirs", "merged"),
    [
        pytest.param("ab", "abO", "abT", "abTO", id="both append"),
        pytest.param("ab", "abX", "abX", "abXX", id="the same row"),
        pytest.param("hh", "hhh", "hhhh", "hhhhh", id="every row alike"),
        pytest.param(None, "O", "T", "TO", id="both create"),
        pytest.param(None, "X", "X", "XX", id="both create alike"),
        pytest.param("abc", "cO", "abcT", "cTO", id="we trim"),
        pytest.param("abc", "abcO", "c", "cO", id="they trim"),
        pytest.param("abc", "bcO", "cTU", "cTUO", id="both trim"),
        pytest.param("ah", "hh", "hh", "hhh", id="both trim among equal rows"),
        pytest.param("abc", "bcO", "TUV", "TUVO", id="their window turned over"),
        pytest.param("abc", "O", "T", "TO", id="both start afresh"),
        pytest.param("abc", "", "abcT", "T", id="we empty"),
        pytest.param("abc", None, "abcT", "T", id="we delete"),
        pytest.param("abc", "abcO", None, "O", id="they delete"),
        pytest.param("abc", None, None, None, id="both delete"),
        pytest.param("abc", None, "c", None, id="we delete and they trim"),
        pytest.param("abc", "abC", "abcT", "abCT", id="we edit the last row"),
        pytest.param("abc", "abcO", "abCT", "abCTO", id="they edit the last row"),
        pytest.param("abc", "Abc", "aBc", "ABc", id="neighbouring edits"),
        pytest.param("abc", "aBc", "aBc", "aBc", id="the same edit"),
        pytest.param("ab", "aOb", "aTb", "aTOb", id="both insert"),
        pytest.param("ab", "aXb", "aXb", "aXb", id="the same insertion"),
        pytest.param("aba", "aBa", "abaT", "aBaT", id="an edit between equal rows"),
    ],
)
def test_nothing_is_lost(base, ours, theirs, merged, ending):
    sides = (rows(names, ending) for names in (base, ours, theirs))
    assert merge_file("log.jsonl", *sides) == Merged(rows(merged, ending))


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "merged"),
    [("abc", "aXcO", "aYcT", "aXcTO"), ("ab", "aXO", "aYT", "aXTO"), ("a", "X", "Y", "X"), ("abc", "ac", "aYc", "ac")],
)
def test_a_row_that_both_changed_goes_to_the_saver(base, ours, theirs, merged):
    assert merge_file("log.jsonl", rows(base), rows(ours), rows(theirs)) == Merged(rows(merged), overridden=True)


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "merged"),
    [
        (b"1", b"1\n3\n", b"1\n2\n", b"1\n2\n3\n"),
        (b"1\n", b"1\n3\n", b"1\n2", b"1\n2\n3\n"),
        (b"1\n", b"1\n3", b"1\n2\n", b"1\n2\n3\n"),
        (b"1", b"1\n3", b"1\n2", b"1\n2\n3"),
        (b"1", b"1\r\n3", b"1\r\n2", b"1\r\n2\r\n3"),
        (None, b"3", b"2", b"2\n3"),
    ],
)
def test_a_missing_final_newline_never_joins_two_rows(base, ours, theirs, merged):
    assert merge_file("log.jsonl", base, ours, theirs) == Merged(merged)


def test_only_jsonl_keeps_equal_appends():
    assert [keeps_both_appends(path) for path in ("a/b.jsonl", "B.JSONL", "a.json", "jsonl")] == [
        True,
        True,
        False,
        False,
    ]
    assert merge_file("log.txt", b"a\n", b"a\nx\n", b"a\nx\n") == Merged(b"a\nx\n")


def test_fifty_writers_from_one_base_leave_fifty_rows():
    base = head = rows("a")
    for _ in range(50):
        head = merge_file("log.jsonl", base, base + rows("x"), head).content
    assert head == base + rows("x" * 50)


def test_any_mix_of_trimming_editing_and_appending_keeps_every_change():
    rng = random.Random(0)
    for _ in range(500):
        base = [f"old {number}" for number in range(rng.randint(8, 20))]
        trims = rng.randint(0, 3), rng.randint(0, 3)
        edits = [rng.choice([None, index]) for index in rng.sample(range(4, len(base)), 2)]
        appends = [rng.choices("xyz", k=rng.randint(0, 3)) for _ in range(2)]
        ours, theirs = (
            [row.upper() if index == edit else row for index, row in enumerate(base)][trim:] + appended
            for trim, edit, appended in zip(trims, edits, appends, strict=True)
        )
        kept = [row.upper() if index in edits else row for index, row in enumerate(base)][max(trims) :]
        expected = rows(kept + appends[1] + appends[0])
        assert merge_file("log.jsonl", rows(base), rows(ours), rows(theirs)) == Merged(expected)
