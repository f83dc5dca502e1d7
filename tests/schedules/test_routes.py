import json

import pytest

from agentkeep.schedules import service
from tests.support.work import settle

DAILY = {"name": "daily", "cron": "30 9 * * *"}


def test_schedules_are_made_listed_and_deleted(scout):
    wanted = DAILY | {"name": "Daily report", "timezone": "Asia/Kolkata"}
    made = scout.post("/schedules", wanted, key="k").ok()
    assert made["next_due_at"].endswith("T04:00:00Z")
    assert made["description"] == "At 09:30 every day"
    assert scout.post("/schedules", wanted, key="k").ok() == made
    scout.post("/schedules", wanted).refused(409, "schedule_exists")
    assert scout.get("/schedules").ok() == {"schedules": [made]}
    assert scout.delete("/schedules/Daily%20report").ok() == made
    scout.delete("/schedules/Daily%20report").refused(404, "schedule_not_found")


@pytest.mark.local_only
def test_what_is_wrong_or_past_a_limit_is_refused(scout, monkeypatch):
    for wrong, status in [
        ({"name": "a/b"}, 400),
        ({"cron": "often"}, 400),
        ({"timezone": "Mars/Olympus"}, 400),
        ({"input": "x" * 32_000}, 413),
        ({"input": json.loads("[" * 40 + "]" * 40)}, 413),
        ({"input": [float("inf")]}, 400),
        ({"command": []}, 400),
        ({"command": ["a\0"]}, 400),
        ({"directory": "/tmp"}, 400),
    ]:
        scout.post("/schedules", DAILY | wrong).refused(status)
    monkeypatch.setattr(service, "MAX_SCHEDULES", 1)
    scout.post("/schedules", DAILY).ok()
    scout.post("/schedules", DAILY | {"name": "more"}).refused(413, "too_many_schedules")


@pytest.mark.local_only
def test_only_an_admin_gives_or_sees_a_command(api):
    owner = api.as_role("user", "ada").agent("scout")
    agent, viewer = (api.as_role(role, agent="scout").under("scout") for role in ("agent", "viewer"))
    wanted = DAILY | {"input": "private", "command": ["true"]}
    owner.post("/schedules", wanted).refused(403)
    assert api.under("scout").post("/schedules", wanted).ok()["command"] == ["true"]
    seen = [each.get("/schedules").ok()["schedules"][0] for each in (owner, viewer)]
    assert [(each["input"], each["command"]) for each in seen] == [("private", None), (None, None)]
    agent.post("/schedules", DAILY).refused(403)
    agent.delete("/schedules/daily").refused(403)


def test_only_the_local_backend_takes_a_command(scout, backend_kind):
    answer = scout.post("/schedules", DAILY | {"command": ["true"]})
    assert answer.json.get("code") == ("commands_are_local" if backend_kind == "aws" else None)


def test_runs_come_newest_first_in_pages_and_by_schedule(scout, backend, clock):
    for name in "ab":
        scout.post("/schedules", {"name": name, "cron": "@hourly"}).ok()
    clock.advance(2 * 3600)
    settle(backend)
    first = scout.get("/runs", limit=3).ok()
    second = scout.get("/runs", limit=3, cursor=first["next"]).ok()
    runs = first["runs"] + second["runs"]
    assert (len({run["id"] for run in runs}), second["next"]) == (4, None)
    assert [run["due_at"] for run in runs] == sorted((run["due_at"] for run in runs), reverse=True)
    assert scout.get("/runs", schedule="b").ok()["runs"] == [run for run in runs if run["schedule"] == "b"]


@pytest.mark.slow
@pytest.mark.local_only
def test_the_commands(command, scout, backend, clock):
    options = ("--agent", "scout", "--cron", "@hourly", "--input", '{"a": 1}')
    made = command.json("schedule", "create", "hourly", *options, "--", "true", "--json")
    assert (made["input"], made["command"]) == ({"a": 1}, ["true", "--json"])
    clock.advance(3600)
    settle(backend)
    assert "0 * * * *" in command("schedule", "list", "--agent", "scout").stdout
    assert "dispatched  The command" in command("schedule", "runs", "--agent", "scout").stdout
    command("schedule", "delete", "hourly", "--agent", "scout")
    assert scout.get("/schedules").ok()["schedules"] == []
