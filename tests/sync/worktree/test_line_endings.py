import codecs
import random

import pytest

from tests.support.hostedrepo import SYMLINK
from tests.support.synced import own

pytestmark = pytest.mark.local_only

LF = b"one\ntwo\nthree\nfour\nfive\n"
CRLF = LF.replace(b"\n", b"\r\n")
RULES = {
    ".gitattributes": '[attr]dos text eol=crlf\n* text=auto\n*.bat dos\n*.dat binary\n"a b.txt" -text\n*.old crlf\n',
    "win/.gitattributes": "* eol=crlf\n*.sh eol=lf\nraw/** -text\n",
}
NAMES = ["a.md", "a.bat", "a.dat", "a b.txt", "a.old", "win/a.md", "win/a.sh", "win/raw/a.md", "win/deep/a.dat"]


@pytest.fixture(params=["working-branch", "source"])
def either(request, unbound, repo):
    return unbound.connect(repo, mode=request.param)


def first(text):
    return text.replace(b"one", b"ONE")


def last(text):
    return text.replace(b"five", b"FIVE")


def test_a_sync_commits_what_git_add_would_and_leaves_the_workspace_alone(agent, repo, readme, checkout):
    files = RULES | dict.fromkeys(NAMES, CRLF) | {"nul.md": b"\0\r\n", "cr.md": b"a\rb\r\n", "README.md": readme}
    agent.save(files)

    assert agent.sync()["state"] == "green"

    assert own(repo.files(agent.branch)) == checkout.add(files)
    assert (repo.files(agent.branch)["a.md"], agent.files()["a.md"]) == (LF, CRLF)
    assert agent.sync()["committed"] == []


def test_files_arrive_as_git_checks_them_out(either, repo, checkout):
    repo.commit("main", RULES | dict.fromkeys(NAMES, LF) | {"win/mixed.md": b"a\r\nb\n", "mixed.bat": b"a\r\nb\n"})

    assert either.sync()["state"] == "green"

    assert own(either.files()) == checkout.check_out(repo)
    assert either.files()["a.bat"] == CRLF
    repo.commit("main", dict.fromkeys([*NAMES, "win/mixed.md", "mixed.bat"], first(LF)))
    assert either.sync()["state"] == "green"
    assert own(either.files()) == checkout.check_out(repo)


@pytest.mark.parametrize(("eol", "written"), [("lf", LF), ("crlf", CRLF)], ids=["lf", "crlf"])
@pytest.mark.parametrize("verb", ["sync", "pull"])
def test_an_edit_in_crlf_merges_with_a_persons(either, repo, verb, eol, written):
    repo.commit("main", {".gitattributes": f"* text=auto eol={eol}\n"})
    either.sync()
    either.save({"README.md": last(CRLF)})
    repo.commit("main", {"README.md": first(LF)})

    committed = getattr(either, verb)()["committed"]

    assert either.files()["README.md"] == first(last(written))
    assert repo.files(either.branch)["README.md"] == (first(last(LF)) if committed else first(LF))
    assert either.status()["uncommitted_paths"] == ([] if committed else ["README.md"])


def test_a_file_that_differs_only_by_the_conversion_is_not_uncommitted(either, repo):
    repo.commit("main", {".gitattributes": "* text=auto\n"})
    head = either.sync()["commit"]

    either.save({"README.md": CRLF})

    assert either.status()["state"] == "green"
    assert (either.sync()["commit"], either.status()["state"]) == (head, "green")
    repo.commit("main", {"README.md": None})
    assert either.sync()["pulled"] == ["README.md"]


def test_auto_keeps_the_crlf_that_a_committed_file_already_has(agent, repo, checkout):
    repo.commit("main", {"auto.md": CRLF, "text.txt": CRLF})
    repo.commit("main", {".gitattributes": "* text=auto\n*.txt text\n"})
    agent.sync()
    checkout.check_out(repo)
    assert repo.files(agent.branch)["text.txt"] == CRLF
    edits = {"auto.md": last(CRLF), "text.txt": last(CRLF)}
    agent.save(edits)

    agent.sync()

    assert own(repo.files(agent.branch)) == checkout.add(edits)
    assert [repo.files(agent.branch)[path] for path in edits] == [last(CRLF), last(LF)]


def test_attributes_that_arrive_apply_to_the_same_sync(either, repo):
    either.sync()
    either.save({"README.md": last(CRLF), "new.md": CRLF})
    repo.commit("main", {".gitattributes": "*.md text\n", "README.md": first(LF)})

    committed = either.sync()["committed"]

    assert either.files()["README.md"] == first(last(LF))
    assert repo.files(either.branch).get("new.md") == (LF if committed else None)


def test_a_person_who_renormalizes_does_not_conflict_with_an_edit(either, repo):
    repo.commit("main", {"README.md": CRLF, "gone.md": CRLF})
    either.sync()
    either.save({"README.md": last(CRLF), "gone.md": None})
    repo.commit("main", {".gitattributes": "* text=auto\n", "README.md": first(LF), "gone.md": LF})

    either.sync()

    assert (either.files()["README.md"], "gone.md" in either.files()) == (first(last(LF)), False)


@pytest.mark.slow
def test_a_file_checked_out_under_earlier_attributes_is_not_an_edit(either, repo):
    repo.commit("main", {".gitattributes": "* text eol=crlf\n", "later.md": LF})
    either.sync()
    repo.commit("main", {".gitattributes": "*.bat eol=crlf\n", "README.md": first(LF)})
    assert either.sync()["state"] == "green"
    assert (either.files()["README.md"], either.files()["later.md"]) == (first(LF), CRLF)

    repo.commit("main", {"later.md": first(LF)})

    assert (either.sync()["state"], either.files()["later.md"]) == ("green", first(LF))


def test_rule_files_in_crlf_take_the_rules_that_arrive(agent, repo):
    repo.commit("main", {".gitattributes": "* text eol=crlf\n", "a/.gitignore": "old\n"})
    agent.sync()
    repo.commit("main", {"a/.gitignore": "private.md\n"})
    agent.save({"a/private.md": "HUSH"})

    assert (agent.sync()["committed"], agent.status()["state"]) == ([], "green")
    assert agent.files()[".gitignore"] == repo.files(agent.branch)[".gitignore"].replace(b"\n", b"\r\n")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_edits_of_other_lines_never_conflict_whatever_the_endings(either, repo, seed):
    draw, lines = random.Random(seed), [b"%d" % number for number in range(9)]
    rules = ["* text", "* text=auto", "* eol=crlf", "* text=auto eol=crlf", "* text eol=lf"]
    repo.commit("main", {".gitattributes": rules[0], "a.md": b"\n".join([*lines, b""])})
    either.sync()
    on_main = list(lines)
    for step in range(12):
        if draw.random() < 0.6:
            lines[1] = draw.choice([b"1", b"agent %d" % step])
            either.save({"a.md": draw.choice([b"\n", b"\r\n"]).join([*lines, b""])})
        if draw.random() < 0.6:
            lines[7] = on_main[7] = b"person %d" % step
            repo.commit("main", {"a.md": draw.choice([b"\n", b"\n", b"\r\n"]).join([*on_main, b""])})
        if draw.random() < 0.4:
            repo.commit("main", {".gitattributes": draw.choice(rules)})

        draw.choice([either.sync, either.pull])()

        is_committed = repo.files(either.branch)["a.md"].splitlines() == lines
        assert either.files()["a.md"].splitlines() == lines
        assert is_committed or "a.md" in either.status()["uncommitted_paths"]
    is_green = either.sync()["state"] == "green"
    assert is_green or (either.status()["mode"] == "source" and lines[1] != b"1")


def test_without_attributes_line_endings_are_an_edit(follower, repo):
    follower.save({"README.md": CRLF})
    repo.commit("main", {"README.md": first(LF)})
    assert follower.stopped()["paths"] == ["README.md"]


def test_the_target_of_a_link_is_never_converted(agent, repo):
    repo.commit("main", {".gitattributes": "* text eol=crlf\n", "theirs": (SYMLINK, "a\nb")})
    agent.save({"ours": (SYMLINK, "a\r\nb")})
    agent.sync()
    assert (agent.files()["theirs"], repo.files(agent.branch)["ours"]) == (b"a\nb", b"a\r\nb")


def test_an_attributes_file_works_however_it_is_saved_or_a_warning_says_why_not(agent, repo, readme, checkout):
    rules = "*.md text\r\n*.png binary\r\n"
    saved = {
        "bom": codecs.BOM_UTF8 + rules.encode(),
        "cr": rules.replace("\n", "").encode(),
        "crlf": rules.encode(),
        "note": b"*.md text # for notes\n",
        "wide": rules.encode("utf-16"),
    }
    files = {f"{folder}/.gitattributes": content for folder, content in saved.items()}
    files |= {f"{folder}/a.md": CRLF for folder in saved} | {"README.md": readme}
    agent.save(files)

    cr, note, wide = sorted(agent.sync()["warnings"])

    assert own(repo.files(agent.branch)) == checkout.add(files)
    assert [folder for folder in saved if repo.files(agent.branch)[f"{folder}/a.md"] == LF] == ["bom", "crlf"]
    assert cr.startswith("cr/.gitattributes has lines that end in CR alone")
    assert note.startswith("note/.gitattributes line 1 does nothing")
    assert wide.startswith("wide/.gitattributes has text in UTF-16")


def test_an_attributes_file_past_the_limit_is_refused(agent):
    agent.save({"a/.gitattributes": "*.md text\n" * 30_000})
    assert "'a/.gitattributes' is over" in agent.api.post("/git/sync").refused(422, "bad_config")["detail"]


def test_a_file_that_the_repository_encrypts_is_not_committed_as_plain_text(agent, repo):
    repo.commit("main", {".gitattributes": "private/** filter=git-crypt diff=git-crypt\n"})
    agent.save({"private/diary.md": "plain text\n"})

    assert [each["path"] for each in agent.sync()["left_out"]] == ["private/diary.md"]
    assert "private/diary.md" not in repo.files(agent.branch)
