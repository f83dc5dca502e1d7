"""Patches and their sizes, against `git diff`."""

import random
import subprocess
import sys

import pytest

from agentkeep.git.diff import renames
from agentkeep.git.diff.patch import diff_size, unified_diff
from agentkeep.rules.limits import FileChange
from tests.support.hostedrepo import EXECUTABLE, REGULAR, SYMLINK, HostedRepo
from tests.support.realgit import run_git
from tests.support.texts import edited, prose

NAMES = ["a.md", "two words.md", "é/日本.md", 'say "hi"', "back\\slash", "tab\there", "é é", "del\x7f", "raw\udcff"]


@pytest.fixture
def git_diff(tmp_path):
    run_git(tmp_path, "init", "--bare", "--template=")
    repo = HostedRepo("oracle", "", tmp_path)

    def git_diff(old, new, *options):
        commits = [repo.commit("main", files, orphan=True) for files in (old, new)]
        return run_git(tmp_path, "diff", *options, *commits).stdout

    return git_diff


def changes(old, new):
    return [FileChange(path, old.get(path), new.get(path)) for path in old | new]


@pytest.mark.parametrize("seed", range(4))
def test_a_patch_is_what_git_prints_byte_for_byte(git_diff, seed):
    rng = random.Random(seed)
    old, new = {}, {}
    for number in range(400):
        path, text = f"{number:03}/{rng.choice(NAMES)}", prose(rng)
        for side, usual in ((old, text), (new, edited(rng, text))):
            content = rng.choice([usual] * 12 + [None, b"", text, b"\0" + usual])
            if content is not None:
                side[path] = rng.choice([REGULAR] * 12 + [EXECUTABLE, SYMLINK]), content

    def patch(path):
        (old_mode, before), (new_mode, after) = (side.get(path, (REGULAR, None)) for side in (old, new))
        return unified_diff(path, before, after, old_mode, new_mode)

    ours = b"".join(map(patch, sorted(old | new)))
    assert ours.split(b"\n") == git_diff(old, new, "--no-renames").split(b"\n")


@pytest.mark.parametrize("seed", range(40))
def test_the_size_of_a_save_is_that_of_git_diff_with_its_renames(git_diff, seed):
    rng = random.Random(seed)
    old, new = {}, {}
    for number in range(10):
        # Git before 2.44 leaves an unfinished last line out of a file's similarity.
        text = prose(rng) + b"\n" if rng.random() < 0.8 or not old else rng.choice(list(old.values()))
        name = rng.choice(NAMES)
        old[f"{number}/{name}"] = text
        path = rng.choice([f"{number}/{name}", f"moved/{number}/{name}", f"{number}-{rng.choice(NAMES)}"])
        if rng.random() < 0.9:
            new[path] = rng.choice([text, edited(rng, text) + b"\n", edited(rng, edited(rng, text)) + b"\n", b""])
    in_branch = ({f"memory/default/{path}": content for path, content in side.items()} for side in (old, new))
    assert diff_size(changes(old, new), "memory/default") == len(git_diff(*in_branch))


def test_a_prefix_may_end_in_a_slash():
    change = [FileChange("a.md", None, b"a\n")]
    assert diff_size(change, "memory/x/") == diff_size(change, "memory/x") > diff_size(change)


def test_a_small_append_to_a_large_file_is_small():
    log = b"".join(b"row %d\n" % number for number in range(20_000))
    assert diff_size([FileChange("log.md", log, log + b"x" * 49 + b"\n")]) < 250


@pytest.mark.parametrize(
    ("old", "new"), [(None, b"\0" * 5000), (b"\0", b"\0" * 5000), (b"text", b"\0" * 5000), (b"\0", b"x" * 5000)]
)
def test_a_binary_change_counts_what_it_writes(old, new):
    assert diff_size([FileChange("a.bin", old, new)]) == 5000


@pytest.mark.parametrize("new", [{}, {"b.bin": b"\0" * 50_000}, {"a.bin": b""}], ids=["deleted", "moved", "emptied"])
def test_getting_rid_of_a_binary_file_costs_what_git_prints(git_diff, new):
    old = {"a.bin": b"\0" * 50_000}
    assert diff_size(changes(old, new)) == len(git_diff(old, new)) < 200


def test_moving_and_editing_a_binary_file_counts_its_size():
    assert diff_size(changes({"a.bin": b"\0" * 5000}, {"b.bin": b"\0" * 5001})) > 5001


def test_past_the_comparison_limit_only_equal_files_are_renames(git_diff, monkeypatch):
    monkeypatch.setattr(renames, "MAX_COMPARISONS", 1)
    old, new = {"a": b"same\n" * 99, "b": b"like\n" * 99}, {"c": b"same\n" * 99, "d": b"like\n" * 98}
    assert diff_size(changes(old, new)) == len(git_diff(old, new, "-M100%")) > len(git_diff(old, new))


@pytest.mark.parametrize("machine", ["no home", "broken git configuration", "no certificates"])
def test_the_diff_loads_late_and_works_from_many_threads_on_any_machine(tmp_path, machine):
    (tmp_path / ".gitconfig").write_text("[diff]\ncontext = 0\nnoprefix = true\n[[[")
    env = {
        "no home": {},
        "broken git configuration": {"HOME": str(tmp_path)},
        "no certificates": {"SSL_CERT_FILE": str(tmp_path / "none"), "SSL_CERT_DIR": str(tmp_path / "none")},
    }[machine]
    script = r"""
import os, sys
from concurrent.futures import ThreadPoolExecutor
from agentkeep.git.diff.patch import unified_diff
before = dict(os.environ)
assert "pygit2" not in sys.modules
[patch] = set(ThreadPoolExecutor(8).map(lambda _: unified_diff("a", b"1\n2\n", b"1\n3\n"), range(64)))
assert os.environ == before
sys.stdout.buffer.write(patch)
"""
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, timeout=60)
    assert done.stdout == unified_diff("a", b"1\n2\n", b"1\n3\n"), done.stderr
