"""Merging text and whole files, against `git merge-file`: any file under `merge: ours`, and code under either."""

import random

import pytest

from agentkeep.git.merge.file import Merged, merge_cleanly, merge_file
from agentkeep.git.merge.lines import merge_lines
from tests.support.realgit import run_git
from tests.support.texts import edited, prose


@pytest.fixture
def git_merge(tmp_path):
    def git_merge(base, ours, theirs, *options):
        for name, content in {"ours": ours, "base": base, "theirs": theirs}.items():
            (tmp_path / name).write_bytes(content)
        done = run_git(tmp_path, "merge-file", "--stdout", *options, "ours", "base", "theirs", check=False)
        assert done.returncode < 128, done.stderr
        return None if done.returncode else done.stdout

    return git_merge


@pytest.fixture(params=[("a.md", "ours"), ("a.py", "keep-both")], ids=" ".join)
def merge(request):
    path, strategy = request.param
    return lambda *versions: merge_file(path, *versions, strategy)


def lines(letters):
    return "".join(f"{letter}\n" for letter in letters).encode()


@pytest.mark.parametrize("seed", range(4))
def test_text_merges_as_in_git(merge, git_merge, seed):
    rng = random.Random(seed)
    conflicts = 0
    for _ in range(75):
        base = prose(rng)
        ours = edited(rng, base)
        theirs = edited(rng, rng.choice([base, base, base, ours]))
        clean, favoured = git_merge(base, ours, theirs), git_merge(base, ours, theirs, "--ours")
        merged = merge(base, ours, theirs)
        assert merged.content == favoured
        assert merge_cleanly(base, ours, theirs) == (None if clean is None else Merged(clean))
        if clean is not None:
            assert not merged.overridden
        if set(theirs.split(b"\n")) - set(base.split(b"\n")) - set(favoured.split(b"\n")) - {b""}:
            assert merged.overridden
        conflicts += clean is None
    assert 10 < conflicts < 65


def test_a_note_that_quotes_conflict_markers_is_no_conflict():
    quote = b"<<<<<<< ours\nx\n=======\ny\n>>>>>>> theirs\n"
    assert merge_lines(quote, b"top\n" + quote, quote + b"end\n") == b"top\n" + quote + b"end\n"


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "overridden"),
    [
        pytest.param("abc", "aXc", "aYc", True, id="one line changed twice"),
        pytest.param("abc", "aXc", "abY", True, id="neighbouring lines"),
        pytest.param("abc", "aXc", "ac", True, id="they deleted what we changed"),
        pytest.param("abc", "ac", "aYc", True, id="we deleted what they changed"),
        pytest.param("abc", "bc", "c", True, id="they deleted more"),
        pytest.param("a", "aYX", "aXY", True, id="another order"),
        pytest.param("abc", "c", "bc", False, id="we deleted more"),
        pytest.param("a", "aYX", "aY", False, id="we added their line too"),
        pytest.param("abc", "aYX", "aYc", False, id="we made their edit too"),
    ],
)
def test_a_conflict_is_overridden_only_when_their_change_is_missing(merge, base, ours, theirs, overridden):
    assert merge_lines(lines(base), lines(ours), lines(theirs)) is None
    assert merge(lines(base), lines(ours), lines(theirs)) == Merged(lines(ours), overridden)


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "content"),
    [
        (b"a", b"a", None, None),
        (b"a", None, b"a", None),
        (b"a", None, None, None),
        (None, None, b"t", b"t"),
        (None, b"same", b"same", b"same"),
        (None, b"", b"t\n", b"t\n"),
        (b"\0a", b"\0a", b"\0t", b"\0t"),
        (b"a\n", b"", b"a\n", b""),
    ],
)
def test_changes_that_agree_merge_under_either_policy(merge, base, ours, theirs, content):
    assert merge(base, ours, theirs) == merge_cleanly(base, ours, theirs) == Merged(content)


@pytest.mark.parametrize(
    ("base", "ours", "theirs"),
    [
        pytest.param(b"a", None, b"t", id="deleted and changed"),
        pytest.param(b"a", b"o", None, id="changed and deleted"),
        pytest.param(b"a", b"", None, id="emptied and deleted"),
        pytest.param(None, b"o\n", b"t\n", id="added twice"),
        pytest.param(lines("\0abcd"), lines("\0Xbcd"), lines("\0abcY"), id="binary"),
        pytest.param(lines("abcd"), lines("Xbcd"), lines("abc\0"), id="binary on one side"),
    ],
)
def test_a_whole_file_conflict_goes_to_the_saver_or_stops(merge, base, ours, theirs):
    assert merge(base, ours, theirs) == Merged(ours, overridden=True)
    assert merge_cleanly(base, ours, theirs) is None
