"""Credentials, through the route that saves."""

import json

from tests.support.memories import Memory
from tests.support.texts import github_token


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
