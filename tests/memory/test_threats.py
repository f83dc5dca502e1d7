"""Credentials, through the route that saves."""

import json
import secrets

import pytest

from tests.support.memories import Memory
from tests.support.texts import github_token, highlighted


def threats(reply):
    violations = reply.refused(422, "rules_broken")["violations"]
    assert {each["rule"] for each in violations} == {"threat"}
    return violations


def test_each_place_of_one_token_is_reported_at_its_own_line(memory):
    base = memory.save({"notes.md": "a\nb\n"}).ok()["commit"]
    memory.save({"notes.md": "a\nsaved meanwhile\nb\n"}).ok()
    token = github_token()

    found = threats(memory.send({"notes.md": f"{token}\na\n{token}\nb\n{token}\n"}, base))

    assert [each["line"] for each in found] == [1, 3, 5]
    assert [each["message"].split(" holds")[0] for each in found] == [f"notes.md, line {n}," for n in (1, 3, 5)]
    (finding,) = {each["finding"] for each in found}
    memory.post("/allow", {"finding": finding}).ok()
    memory.send({"notes.md": f"{token}\na\n{token}\nb\n{token}\n"}, base).ok()


def test_lines_are_those_of_the_file_as_it_was_sent_before_it_is_formatted(api, repo):
    memory, token = Memory(api, repo.url, format_json=True), json.dumps(github_token())

    found = threats(memory.save({"a.json": f"[{token}, {token},\n{token}]"}))

    assert [each["line"] for each in found] == [1, 2]


def test_a_token_beside_or_around_a_colour_code_is_refused_raw_and_escaped(memory, repo):
    body = github_token().removeprefix("ghp_")
    tokens = [f"npm_{body}", f"hf_{body}", f"glpat-{body}", f"AIza{body[:35]}", f"AKIA{body[:16].upper()}"]
    lines = [f"\x1b[32m{token}\x1b[0m" for token in [*tokens, f"sk-{body}{body}"]]
    lines += [f"\x1b(B{tokens[0]}", highlighted(f"ghp_{body}", 8, 12)]
    files = {
        "raw.md": "\n".join(lines),
        "rows.jsonl": "\n".join(json.dumps({"out": line}) for line in lines),
        "quoted.md": "\n".join(f"It said {json.dumps(json.dumps(line))}" for line in lines),
    }

    found = threats(memory.save(files))

    assert sorted((each["path"], each["line"]) for each in found) == [
        (path, line) for path in sorted(files) for line in range(1, len(lines) + 1)
    ]
    assert repo.branches() == ["main"]


@pytest.mark.parametrize("mark", "@#")
def test_a_password_that_holds_a_reserved_character_is_refused(memory, mark):
    tail = secrets.token_hex(8)

    reply = memory.save({"db.md": f"http://host:3000/@scope/pkg\npostgres://app:An{mark}{tail}@db.test/app\n"})

    assert [(each["line"], each["actual"]) for each in threats(reply)] == [(2, "a password in a URL")]
    assert tail.encode() not in reply.body


def test_the_placeholders_of_documentation_are_saved(memory, stored):
    lines = ["ghu_" + "a" * 36, "xoxb-" + "1234567890-1234567890123", "postgres://user:dev_password@localhost/app"]

    memory.save({"setup.md": "\n".join(lines)}).ok()

    assert stored() == {"setup.md": "\n".join(lines)}
