"""A released command drives today's service, and today's command prints and exits as the released one does."""

import json

import pytest

from tests.released import tours
from tests.released.compare import losses
from tests.released.surface.shapes import of_example
from tests.support.folders import write
from tests.support.mcp import rpc
from tests.support.memories import workflow

pytestmark = pytest.mark.local_only


def take(tour, command, host):
    """The shape of what each command of the tour printed."""
    name, printed = command.folder.name, {}

    def run(*arguments, **options):
        value = command.json(*arguments, AGENTKEEP_AGENT=name, **options)
        printed[f"{len(printed) + 1}. {arguments[0]}"] = {"gives": of_example(value)}
        return value

    tour(run, host.create(f"acme/{name}", {"README.md": "Hello\n"}), command.folder)
    return printed


@pytest.mark.slow
@pytest.mark.parametrize(
    "tour", [tours.memory, tours.workspace, tours.git_sync, tours.conversations, tours.administration]
)
def test_a_layer_works_by_the_released_command_and_todays_prints_all_its_fields(tour, old, new, host):
    assert losses(take(tour, old, host), take(tour, new, host)) == []


def test_a_workflow_that_is_stored_does_not_differ_for_a_token_that_cannot_change_it(old):
    """Given a copy, the released command compiles it, and compares the result with the agent's memories."""
    text = workflow([{"id": "notes", "file-glob": ["*.md"]}, {"id": "metrics", "max-file-size": 500}])
    write(old.folder, {"flow.md": text, "copy.md": text, "other.md": workflow(True)})
    for _ in range(2):
        old("agent", "apply", "flow.md", "--agent", "scout")
    token = old.json("token", "create", "--role", "agent", "--agent", "scout", "--name", "runner")["token"]

    def run(file, **expected):
        return old("run", file, "--agent", "scout", "--", "true", AGENTKEEP_TOKEN=token, **expected).stderr

    assert "differs" not in run("flow.md") + run("copy.md")
    assert "differs" in run("other.md", exits=2)


def test_the_released_command_relays_mcp(old, client):
    calls = [
        rpc("initialize", protocolVersion="2025-06-18"),
        rpc("tools/list"),
        rpc("tools/call", name="append_memory", arguments={"path": "notes.md", "content": "Remembered."}),
    ]
    lines = "".join(f"{json.dumps(call | {'id': number})}\n" for number, call in enumerate(calls))

    printed = old("mcp", "--agent", "scout", stdin=lines).stdout

    results = {reply["id"]: reply["result"] for reply in map(json.loads, printed.splitlines())}
    assert results[0]["protocolVersion"] == "2025-06-18"
    assert "read_memory" in [tool["name"] for tool in results[1]["tools"]]
    assert not results[2]["isError"], results[2]
    assert client.agent("scout").memory().read("notes.md") == b"Remembered.\n"
