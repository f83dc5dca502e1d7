"""`run --scheduled`."""

import pytest

from agentkeep.errors import AgentkeepError


def test_a_scheduled_run_does_not_start_while_sync_is_failing_and_a_manual_one_does(runs, api, client, host):
    assert runs("echo new agent", "--scheduled").stdout == "new agent\n"
    assert runs("echo unbound", "--scheduled").stdout == "unbound\n"
    synced = host.create("acme/agent", {"README.md": "An agent\n"})
    api.put("/api/agents/scout/git", {"repo": synced.url, "freeze_schedules": True, "auto_sync": False}).ok()
    client.agent("scout").workspace.write("plan.md", b"1\n")
    synced.reject("GH013: not today")
    with pytest.raises(AgentkeepError):
        client.agent("scout").git.sync()

    skipped = runs("echo started", "--scheduled", exits=75)
    assert (skipped.stdout, "not today" in skipped.stderr) == ("", True)
    assert runs("echo by hand").stdout == "by hand\n"

    synced.accept()
    client.agent("scout").git.sync()
    assert runs("echo thawed", "--scheduled").stdout == "thawed\n"
