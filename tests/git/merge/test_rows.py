"""Merging logs and tables. In the cases, each letter is a row."""

import random

import pytest

from agentkeep.git.merge.file import Merged, keeps_both_appends, merge_file


@pytest.fixture(params=[("a.jsonl", "ours"), ("a.jsonl", "keep-both"), ("a.log", "keep-both")], ids=" ".join)
def merge(request):
    path, strategy = request.param
    return lambda *versions: merge_file(path, *versions, strategy)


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
def test_nothing_is_lost(merge, base, ours, theirs, merged, ending):
    sides = (rows(names, ending) for names in (base, ours, theirs))
    assert merge(*sides) == Merged(rows(merged, ending))


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "merged"),
    [("abc", "aXcO", "aYcT", "aXcTO"), ("ab", "aXO", "aYT", "aXTO"), ("a", "X", "Y", "X"), ("abc", "ac", "aYc", "ac")],
)
def test_a_row_that_both_changed_goes_to_the_saver(merge, base, ours, theirs, merged):
    assert merge(rows(base), rows(ours), rows(theirs)) == Merged(rows(merged), overridden=True)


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
def test_a_missing_final_newline_never_joins_two_rows(merge, base, ours, theirs, merged):
    assert merge(base, ours, theirs) == Merged(merged)


def test_only_rows_keep_equal_appends():
    paths = ("a/b.jsonl", "B.JSONL", "a.log", "a.csv", "a.tsv", "a.json", "a.txt", "jsonl")
    assert [path for path in paths if keeps_both_appends(path, "ours")] == list(paths[:2])
    assert [path for path in paths if keeps_both_appends(path, "keep-both")] == list(paths[:5])
    assert merge_file("log.txt", b"a\n", b"a\nx\n", b"a\nx\n", "keep-both") == Merged(b"a\nx\n")


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "merged"),
    [
        pytest.param("h\n", "h\nx\n", "h\nx\n", "h\nx\nx\n", id="equal rows"),
        pytest.param(None, "h\no\n", "h\nt\n", "h\nt\no\n", id="one header"),
        pytest.param(None, "\ufeffh\r\no\r\n", "h\nt", "\ufeffh\r\nt\r\no\r\n", id="one header, from a spreadsheet"),
        pytest.param("h\na\n", None, "h\na\nt\n", "h\nt\n", id="the header outlives a deletion"),
        pytest.param("h\na\n", "h\r\na\r\no\r\n", "h\na\nt\n", "h\r\na\r\nt\r\no\r\n", id="other line endings"),
        pytest.param(
            'h\n5" disk\n', 'h\n5" disk\n3" o\n', 'h\n5" disk\nt\n', 'h\n5" disk\nt\n3" o\n', id="stray quotes"
        ),
        pytest.param("h\r\n", 'h\r\n"o\no"\r\n', 'h\r\n"t\nt"\r\n', 'h\r\n"t\nt"\r\n"o\no"\r\n', id="LF inside CRLF"),
    ],
)
def test_a_table_keeps_both_sides_rows(base, ours, theirs, merged):
    sides = (side and side.encode() for side in (base, ours, theirs))
    assert merge_file("a.csv", *sides, "keep-both") == Merged(merged.encode())


def test_two_rewrites_of_a_table_double_no_key():
    base, ours, theirs = b"k,v\na,1\nb,1\nc,1\n", b"k,v\na,3\nb,3\n", b"k,v\na,2\nb,2\nc,1\nd,1\n"
    assert merge_file("a.csv", base, ours, theirs, "keep-both") == Merged(ours + b"d,1\n", overridden=True)


def test_a_row_that_they_moved_and_we_changed_is_there_once():
    base, ours, theirs = b"k,v\nb,1\na,1\nc,1\n", b"k,v\nb,2\na,1\nc,1\n", b"k,v\na,1\nc,1\nb,1\n"
    assert merge_file("a.csv", base, ours, theirs, "keep-both").content == ours


def test_a_quoted_field_with_line_breaks_is_one_row():
    base, ours, theirs = (b'h\n1,"%s\n""and""\n%s"\n' % words for words in ((b"a", b"b"), (b"O", b"b"), (b"a", b"T")))
    assert merge_file("a.csv", base, ours, theirs, "keep-both") == Merged(ours, overridden=True)


def test_fifty_writers_from_one_base_leave_fifty_rows(merge):
    base = head = rows("a")
    for _ in range(50):
        head = merge(base, base + rows("x"), head).content
    assert head == base + rows("x" * 50)


def test_any_mix_of_trimming_editing_and_appending_keeps_every_change(merge):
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
        assert merge(rows(base), rows(ours), rows(theirs)) == Merged(expected)
