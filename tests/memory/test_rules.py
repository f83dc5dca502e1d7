import secrets
from contextlib import closing
from dataclasses import replace

import pytest

from agentkeep.errors import Unavailable
from agentkeep.local.service import Service
from tests.support.api import Api
from tests.support.memories import Memory, workflow

BRANCH = "memory/default"


def github_token():
    return "gh" + "p_" + secrets.token_hex(18)


def broken(reply):
    return [(each["rule"], each["path"]) for each in reply.refused(422, "rules_broken")["violations"]]


def test_a_small_append_to_a_large_memory_is_measured_as_git_measures_it(api, repo):
    text = "".join(f"line {number:06}\n" for number in range(17_000))
    base = repo.commit(BRANCH, {f"{BRANCH}/big.md": text})
    memory = Memory(api, repo.url, max_file_size=300_000)
    change = {"big.md": text + "x" * 49 + "\n"}

    rehearsed = memory.save(change, dry_run="true").ok()
    assert repo.head(BRANCH) == memory.head() == base
    saved = memory.save(change).ok()

    assert rehearsed["patch_size"] == saved["patch_size"] == len(repo.git("diff", base, BRANCH)) + 1


def test_a_file_may_be_exactly_the_limit_and_no_more(api, repo, stored):
    memory = Memory(api, repo.url, max_patch_size=102_400)
    memory.save({"a.md": "x" * 10_240}).ok()

    for query in ({"dry_run": "true"}, {}):
        problem = memory.save({"b.md": "x" * 10_241, "fine.md": "ok"}, **query).refused(422)
        (violation,) = problem["violations"]
        assert [violation[name] for name in ("rule", "path", "limit", "actual")] == [
            "max-file-size",
            "b.md",
            10_240,
            10_241,
        ]
    assert set(stored()) == {"a.md"}


def test_a_lowered_limit_blocks_neither_other_files_nor_shrinking(memory):
    memory.save({"a.md": "x\n" * 500}).ok()
    memory.configure(max_file_size=100)

    memory.save({"b.md": "small\n"}).ok()
    memory.save({"a.md": "x\n" * 400}).ok()
    assert broken(memory.save({"a.md": "x\n" * 401})) == [("max-file-size", "a.md")]


@pytest.mark.parametrize("glob", ["memory/x/*.json", "*.json"])
def test_a_glob_may_carry_the_branch_path_or_not(api, repo, glob):
    memory = Memory(api, repo.url, branch_name="memory/x", file_glob=[glob])

    memory.save({"a.json": "{}"}).ok()

    assert set(repo.files("memory/x")) == {"memory/x/a.json"}
    assert broken(memory.save({"a.md": ""})) == [("file-glob", "a.md")]


@pytest.mark.local_only
def test_every_broken_rule_is_listed_at_once(api, repo):
    memory = Memory(api, repo.url, max_file_count=2, max_file_size=60, max_patch_size=100, allowed_extensions=[".md"])

    reply = memory.save({"../up.md": "", "a.txt": "", "big.md": "x" * 61, "key.md": github_token()})

    assert set(broken(reply)) == {
        ("path", "../up.md"),
        ("allowed-extensions", "a.txt"),
        ("max-file-size", "big.md"),
        ("max-file-count", None),
        ("max-patch-size", None),
        ("threat", "key.md"),
    }
    assert repo.branches() == ["main"]


@pytest.mark.local_only
def test_unsafe_paths_are_refused(memory):
    memory.save({"file": "x"}).ok()

    for path in ("/etc/passwd", "a//b", ".git/config", "a/.GIT/x", "a\0b", "", "./a", "file/inside", "a/" * 500 + "b"):
        assert [rule for rule, _ in broken(memory.save({path: "x"}))] == ["path"], path


@pytest.mark.local_only
def test_a_malformed_file_or_a_misspelt_dry_run_saves_nothing(memory):
    for file in ({}, {"text": "a", "base64": "YQ=="}, {"base64": "!"}, "text", {"text": 1}):
        memory.post("/commits", {"base": None, "files": {"a.md": file}}).refused(400)
    memory.send({"a.md": "a"}, None, dryrun="true").refused(400)

    assert memory.head() is None


def test_the_gh_aw_profile_keeps_files_at_the_root_and_skips_what_is_not_listed(api, repo):
    repo.commit("memory/scout", {"old.md": "kept\n"})
    memory = Memory(api, repo.url, profile="gh-aw", file_glob=["*.md"], max_file_count=1)

    saved = memory.save({"new.md": "x" * 12_000, "other.txt": "x"}).ok()

    assert (saved["skipped"], saved["patch_size"]) == (["other.txt"], 12_000)
    assert "other.txt" in saved["warnings"][0]
    assert set(repo.files("memory/scout")) == {"old.md", "new.md"}


def test_a_secret_is_refused_by_file_and_line_until_the_owner_allows_it(memory, api, backend, stored):
    own, secret = api.as_role("agent", agent="scout").under("scout"), github_token()
    base = memory.save({"notes.md": "one\n"}).ok()["commit"]
    memory.send({"notes.md": "zero\none\n"}, base, wait="push").ok()
    objects = list(backend.objects.scan("mirrors/"))

    reply = memory.send({"notes.md": f"one\n{secret}\n"}, base)

    (violation,) = reply.refused(422)["violations"]
    assert (violation["rule"], violation["path"], violation["line"]) == ("threat", "notes.md", 2)
    assert secret.encode() not in reply.body
    assert list(backend.objects.scan("mirrors/")) == objects
    own.post("/memories/default/allow", {"finding": violation["finding"]}).refused(403)
    own.put("/workflow", workflow({"max-file-size": 99_999})).refused(403)

    memory.post("/allow", {"finding": violation["finding"]}).ok()
    memory.send({"notes.md": f"one\n{secret}\n"}, base, wait="push").ok()
    assert secret in stored()["notes.md"]
    assert broken(memory.save({"elsewhere.md": secret})) == [("threat", "elsewhere.md")]


@pytest.mark.local_only
def test_a_secret_in_a_name_or_a_message_is_refused_and_not_repeated(api, repo):
    memory, secret = Memory(api, repo.url, file_glob=["*.md"]), github_token()

    for reply in (memory.save({f"{secret}.txt": "x"}), memory.save({"a.md": "x"}, message=f"use {secret}")):
        assert "threat" in dict(broken(reply))
        assert secret.encode() not in reply.body


class WordGuardrail:
    down = False

    def objections(self, text):
        if self.down:
            raise Unavailable("The guardrail is down.")
        return ["forbidden word"] if "forbidden" in text else []


@pytest.mark.local_only
def test_a_guardrail_judges_added_lines_and_its_outage_refuses_the_save(api, backend, repo):
    repo.commit(BRANCH, {f"{BRANCH}/a.md": "forbidden, but a person wrote it\n"})
    guardrail = WordGuardrail()
    with closing(Service(replace(backend, guardrail=guardrail))) as guarded:
        memory = Memory(Api(guarded.url, api.token), repo.url)

        head = memory.save({"a.md": memory.texts()["a.md"] + "harmless\n"}).ok()["commit"]
        assert broken(memory.save({"b.md": "forbidden\n"})) == [("threat", "b.md")]
        guardrail.down = True
        memory.save({"c.md": "harmless\n"}).refused(503)

        assert memory.head() == head
