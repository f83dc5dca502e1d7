"""Commands that the local service starts."""

import json
from contextlib import closing

import pytest

from agentkeep.local.service import Service
from tests.conftest import ADMIN_TOKEN
from tests.support.api import Api
from tests.support.work import eventually, settle

pytestmark = pytest.mark.local_only


def schedule(agent, folder, script, **fields):
    wanted = {"name": "hourly", "cron": "@hourly", "command": ["sh", "-c", script], "directory": str(folder)}
    agent.post("/schedules", wanted | fields).ok()


def outcomes(agent, *states):
    """The commands' outcomes, oldest first, once they are in these states."""

    def look():
        found = [run["command"] for run in reversed(agent.get("/runs").ok()["runs"])]
        return tuple(each["state"] for each in found) == states and found

    return eventually(look)


def test_a_command_runs_with_a_token_for_its_agent_alone(api, scout, backend, clock, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "the service's")
    monkeypatch.setenv("AGENTKEEP_TOKEN", ADMIN_TOKEN)
    schedule(scout, tmp_path, "env > env.part; mv env.part env; until [ -e go ]; do sleep 0.1; done; exit 3", input=[1])
    clock.advance(3600)
    settle(backend)
    eventually((tmp_path / "env").exists)
    environ = dict(line.partition("=")[::2] for line in (tmp_path / "env").read_text().splitlines())
    theirs = Api(environ["AGENTKEEP_URL"], environ["AGENTKEEP_TOKEN"])
    identity = theirs.get("/api/whoami").ok()
    assert (identity["role"], identity["agent"], environ["AGENTKEEP_AGENT"]) == ("agent", "scout", "scout")
    assert environ["AGENTKEEP_RUN_ID"] == scout.get("/runs").ok()["runs"][0]["id"]
    assert json.loads(environ["AGENTKEEP_INPUT"]) == [1]
    assert "GITHUB_TOKEN" not in environ
    (tmp_path / "go").touch()
    assert outcomes(scout, "ended")[0]["exit_code"] == 3
    theirs.get("/api/whoami").refused(401)


@pytest.mark.slow
def test_runs_of_one_schedule_go_one_at_a_time_in_order(scout, backend, clock, tmp_path):
    schedule(scout, tmp_path, 'echo "$AGENTKEEP_DUE_AT" >> log; sleep 0.2; echo done >> log')
    clock.advance(2 * 3600)
    settle(backend)
    outcomes(scout, "ended", "ended")
    newer, older = (run["due_at"] for run in scout.get("/runs").ok()["runs"])
    assert (tmp_path / "log").read_text().split() == [older, "done", newer, "done"]


def test_a_command_that_cannot_start_says_why_to_an_admin(api, scout, backend, clock, tmp_path):
    schedule(scout, tmp_path, "", command=["no-such-program"])
    clock.advance(3600)
    settle(backend)
    assert "no-such-program" in outcomes(scout, "failed")[0]["reason"]
    [run] = api.as_role("viewer", agent="scout").under("scout").get("/runs").ok()["runs"]
    assert run["command"]["reason"] == "It could not be started. An admin can see why."


def test_only_serve_starts_commands_and_it_ends_them_when_it_stops(backend, clock, tmp_path):
    with closing(Service(backend, embedded=True)) as service:
        scout = Api(service.url, ADMIN_TOKEN).agent("scout")
        schedule(scout, tmp_path, "touch started; sleep 100")
        for _ in range(2):
            clock.advance(3700)
            settle(backend)
        outcomes(scout, "waiting", "waiting")
    with closing(Service(backend)) as service:
        too_old, _ = outcomes(Api(service.url, ADMIN_TOKEN).under("scout"), "failed", "started")
        eventually((tmp_path / "started").exists)
    assert "`agentkeep serve` was not running" in too_old["reason"]
    with closing(Service(backend, embedded=True)) as service:
        assert outcomes(Api(service.url, ADMIN_TOKEN).under("scout"), "failed", "ended")[1]["exit_code"] == 143
