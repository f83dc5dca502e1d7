import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentkeep.rules.paths import branch_problem, content_problem, path_problem
from tests.support.realgit import run_git

ORDINARY = ["notes.md", "a b/ünï.json", ".github/x", ".gitignore", ".gitattributes", "a.git/b", "10:30.md", "git~2"]
REJECTED_BY_FSCK = [
    *(".git", ".GIT/config", "a/.git/x", "git~1/x", ".git./x", ".git /x", ".git::$INDEX_ALLOCATION/x", ".g\u200cit/x"),
    *("a\\.git", "../x", "./x", ".gitmodules", "a/.GitModules", "gitmod~1", "gi7eba~9", "gi7e~123", ".gitmodules/x"),
]


def fsck_accepts(folder, path, content=b'[submodule "../x"]\nurl = -x\n'):
    run_git(folder, "init", "--bare")
    mode, made = "100644", run_git(folder, "hash-object", "-w", "--stdin", stdin=content).stdout
    for name in reversed(path.split("/")):
        entry = f"{mode} {name}\0".encode() + bytes.fromhex(made.decode())
        made = run_git(folder, "hash-object", "-w", "-t", "tree", "--literally", "--stdin", stdin=entry).stdout
        mode = "40000"
    return run_git(folder, "fsck", "--strict", check=False).returncode == 0


@pytest.mark.parametrize("path", ORDINARY)
def test_ordinary_paths_pass_here_and_in_git(tmp_path, path):
    assert path_problem(path) is None
    assert fsck_accepts(tmp_path, path)


@pytest.mark.parametrize("path", REJECTED_BY_FSCK)
def test_what_fsck_rejects_is_refused(tmp_path, path):
    assert not fsck_accepts(tmp_path, path)
    assert path_problem(path)


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("", "is empty"),
        ("/etc/passwd", "absolute"),
        ("C:/x", "absolute"),
        ("a//b", "empty"),
        ("a/", "empty"),
        ("a\0b", "control"),
        ("a\x1b[2J", "control"),
        ("caf\udce9", "UTF-8"),
        ("é" * 128, "255 bytes"),
        ("a/" * 64 + "b", "64 levels"),
        (("a" * 200 + "/") * 5000 + "b", "1,024 bytes"),
        (".gitattributes/x", ".gitattributes"),
    ],
    ids=range(12),
)
def test_a_path_that_is_unsafe_on_disk_gets_a_short_printable_reason(path, words):
    problem = path_problem(path)
    assert words in problem
    assert problem.isprintable()
    assert len(problem) < 250


def test_an_attributes_file_with_a_line_too_long_for_git_is_refused():
    assert content_problem("a/.gitattributes", b"x" * 2047 + b"\ny") is None
    assert "2,047" in content_problem("a/.gitattributes", b"x" * 2048)
    assert content_problem("a.md", b"x" * 2048) is None


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(st.lists(st.sampled_from([*"aaab//.-@{ ~é", ".lock", "HEAD"]), min_size=1, max_size=5).map("".join))
def test_branch_names_are_judged_as_git_does(name):
    accepted = run_git("/", "check-ref-format", f"refs/heads/{name}", check=False).returncode == 0
    usable = accepted and name not in ("HEAD", "@") and not name.startswith("-")
    assert (branch_problem(name) is None) == usable
