"""Merging `.json` files."""

import json
import random

import pytest

from agentkeep.git.merge.file import Merged, merge_file
from agentkeep.git.merge.json import MAX_DEPTH
from agentkeep.git.merge.lines import merge_lines


def merge(*sides, strategy="keep-both"):
    return merge_file("state.json", *(side.encode() if isinstance(side, str) else side for side in sides), strategy)


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "merged", "overridden"),
    [
        ({"a": 1, "b": 1}, {"a": 2, "b": 1}, {"a": 1, "b": 2}, {"a": 2, "b": 2}, False),
        ({"a": 1}, {"a": 2}, {"a": 3, "t": 1}, {"a": 2, "t": 1}, True),
        ({"n": {}}, {"n": {"o": 1}}, {"n": {"t": 1}}, {"n": {"o": 1, "t": 1}}, False),
        ({"a": 1, "b": 1}, {"b": 1}, {"a": 1}, {}, False),
        ({"a": 1}, {}, {"a": 2}, {}, True),
        ({"a": 1}, {"a": 2}, {}, {"a": 2}, True),
        ({"a": 1}, {"a": 1, "o": None}, {"a": True}, {"a": True, "o": None}, False),
        ({"a": [1]}, {"a": [1, 2]}, {"a": [1, 3]}, {"a": [1, 2]}, True),
        ({"a": [1]}, {"a": [1, 2, 3]}, {"a": [1, 2]}, {"a": [1, 2, 3]}, False),
        ({"a": [1, 2]}, {"a": [1, 2, 3]}, {"a": [1]}, {"a": [1, 2, 3]}, True),
        ({"a": {"x": 1}}, {"a": 5}, {"a": {"x": 2}}, {"a": 5}, True),
        (None, {"o": 1}, {"t": 1}, {"o": 1, "t": 1}, False),
        ([1], [1, 2], [1, 3], [1, 2], True),
    ],
)
def test_a_conflict_is_merged_by_key(base, ours, theirs, merged, overridden):
    sides = [None if side is None else json.dumps(side) for side in (base, ours, theirs)]
    assert merge(*sides, strategy="ours") == Merged(json.dumps(merged).encode(), overridden)
    if "[" not in sides[1]:
        assert merge(*sides) == merge(*sides, strategy="ours")


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("within", [lambda items: items, lambda items: {"a": {"seen": items}}], ids=["top", "nested"])
@pytest.mark.parametrize(
    ("base", "ours", "theirs", "merged", "overridden"),
    [
        pytest.param([1], [1, 2], [1, 3], [1, 3, 2], False, id="both append"),
        pytest.param([], [{"o": 1}], [{"t": [1]}], [{"t": [1]}, {"o": 1}], False, id="to an empty one"),
        pytest.param([1], [2, 1], [3, 1], [3, 2, 1], False, id="both prepend"),
        pytest.param([1], [1, 2, 3], [1, 2], [1, 2, 3], False, id="ours holds theirs"),
        pytest.param([1], [1, 2, 3], [1, 3, 4], [1, 3, 4, 2], False, id="an item that both add"),
        pytest.param([1], [1, True], [1, "1"], [1, "1", True], False, id="items that only look alike"),
        pytest.param([1, 2, 3], [2, 3, 4], [2, 3, 5], [2, 3, 5, 4], False, id="both trim and append"),
        pytest.param([1, 2], [], [1, 2, 3], [3], False, id="we empty it"),
        pytest.param(
            [{"id": 1, "s": 0}],
            [{"id": 1, "s": 1}, {"id": 2}],
            [{"id": 1, "s": 2}, {"id": 3}],
            [{"id": 1, "s": 1}, {"id": 3}, {"id": 2}],
            True,
            id="both change one object, and add one",
        ),
        pytest.param([1, 2], [3], [4], [3], True, id="each replaces it"),
        pytest.param([1, 2], [1, 3], [1, 4], [1, 3], True, id="both change one item"),
    ],
)
def test_an_array_keeps_what_both_added(base, ours, theirs, merged, overridden, within, indent):
    *sides, expected = (json.dumps(within(items), indent=indent).encode() for items in (base, ours, theirs, merged))
    assert merge(*sides) == Merged(expected, overridden)


def test_a_clean_valid_line_merge_is_left_as_it_is():
    template = '{\n "a": [%d,  0],\n "b": 0,\n "c":   %d\n}'
    assert merge(template % (0, 0), template % (1, 0), template % (0, 1)) == Merged((template % (1, 1)).encode())


def test_a_clean_line_merge_that_repeats_a_key_is_merged_by_key():
    sides = {"a": 0, "b": 0, "c": 0}, {"k": 1, "a": 0, "b": 0, "c": 0}, {"a": 0, "b": 0, "k": 2, "c": 0}
    base, ours, theirs = (json.dumps(side, indent=2).encode() for side in sides)
    assert merge_lines(base, ours, theirs).count(b'"k"') == 2
    assert merge(base, ours, theirs) == Merged(ours, overridden=True)


def test_a_clean_line_merge_that_is_invalid_is_merged_by_key():
    base, ours, theirs = b"{\n\n\n\n}", b'{\n"o": 1\n\n\n\n}', b'{\n\n\n\n"t": 1\n}'
    assert merge_lines(base, ours, theirs) == b'{\n"o": 1\n\n\n\n"t": 1\n}'
    assert merge(base, ours, theirs) == Merged(b'{\n"o": 1,\n"t": 1\n}')


@pytest.mark.parametrize("before", ["", "\ufeff"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "style",
    [{"indent": 2}, {"indent": 4, "ensure_ascii": False}, {"indent": "\t"}, {"separators": (",", ":")}, {}],
    ids=str,
)
def test_the_savers_style_is_kept(style, newline, before):
    def written(value):
        return before + (json.dumps(value, **style) + "\n").replace("\n", newline)

    base = {"a, b : c": ["é", {}, []]}
    merged = merge(json.dumps(base), written(base | {"o": "😀"}), json.dumps(base | {"t": {"ü": [1]}}, indent=3))
    assert merged == Merged(written(base | {"o": "😀", "t": {"ü": [1]}}).encode())


def test_numbers_and_odd_strings_keep_their_spelling():
    odd = f'"n": [1.10, 1E400, -0, 0.1234567890123456789012, {"9" * 5000}, NaN], "s": "é\\ud800"'
    merged = merge(f"{{{odd}}}", f'{{{odd}, "o": 1.0}}', f'{{{odd.replace("1.10", "1.1")}, "t": 2.50}}')
    assert merged == Merged(f'{{{odd}, "o": 1.0, "t": 2.50}}'.encode())


def test_a_base_that_is_not_json_counts_as_empty():
    assert merge("{", '{"o": 1}', '{"t": 1}') == Merged(b'{"o": 1, "t": 1}')


def test_their_broken_file_never_breaks_ours():
    assert merge("{\n\n}\n", '{"o": 1\n\n}\n', "{\n\n") == Merged(b'{"o": 1\n\n}\n', overridden=True)


def test_a_file_that_is_not_json_merges_as_text():
    assert merge("// a\n{\n}\n", "// o\n{\n}\n", "// t\n{\n}\n//\n") == Merged(b"// o\n{\n}\n//\n", overridden=True)


@pytest.mark.parametrize(("depth", "by_key"), [(MAX_DEPTH, True), (MAX_DEPTH + 1, False), (20_000, False)])
def test_nesting_is_bounded(depth, by_key):
    def nested(members):
        return ('{"k": ' * (depth - 1) + "{" + members + "}" * depth).encode()

    expected = Merged(nested('"o": 1, "t": 1')) if by_key else Merged(nested('"o": 1'), overridden=True)
    assert merge(nested(""), nested('"o": 1'), nested('"t": 1')) == expected


def test_any_two_sets_of_changes_give_valid_json_in_which_the_saver_wins():
    rng = random.Random(0)

    def applied(settings, changes):
        return {key: value for key, value in (settings | changes).items() if value is not None}

    for _ in range(500):
        base = dict.fromkeys(rng.sample("abcdefgh", rng.randint(0, 8)), 0)
        ours, theirs = (
            {key: rng.choice([1, 2, None] if key in base else [1, 2]) for key in rng.sample("abcdefgh", 2)}
            for _ in range(2)
        )
        indent = rng.choice([None, 2])
        merged = merge(*(json.dumps({"n": applied(base, side)}, indent=indent) for side in ({}, ours, theirs)))
        assert json.loads(merged.content) == {"n": applied(base, theirs | ours)}
        assert merged.overridden == any(ours[key] != theirs[key] for key in ours.keys() & theirs.keys())
