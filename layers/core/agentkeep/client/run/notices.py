"""What a run says, before its command starts, about the work of earlier runs."""

from contextlib import suppress

from agentkeep.client.client import Agent, AgentInfo, Client
from agentkeep.client.memory import Override
from agentkeep.client.mounts.mount import Notify
from agentkeep.client.mounts.shelf import Shelf
from agentkeep.errors import AgentkeepError

_OVERRIDES_NAMED = 10


def recall_held(client: Client, agent: AgentInfo, notify: Notify) -> None:
    """Say whether changes are held, here or in the service. An agent that stores nothing has none there."""
    shelf = Shelf(client.home)

    def on_disk() -> bool:
        return any(record.agent_id == agent["id"] for record in shelf.records())

    in_service = None
    if agent["storage_bytes"] or on_disk():
        with suppress(AgentkeepError):  # a copy stays on this disk, and `memory held` says why
            in_service = shelf.reconcile(client.agent(agent["name"]), agent["id"], lambda _: None)
    if in_service or on_disk():
        notify(f"Changes from an earlier run are held. See: agentkeep memory held list --agent {agent['name']}")


def tell_overrides(agent: Agent, memory: str, notify: Notify) -> list[Override]:
    """Name the lines that this agent has lost since its last run."""
    lost = []
    with suppress(AgentkeepError):  # that is no reason not to run, and the next run asks again
        lost = agent.memory(memory).acknowledge_overrides()
    for each in lost[:_OVERRIDES_NAMED]:
        loser = f"run {each['lost_run']}" if each["lost_run"] else "this agent"
        winner = f'"{each["by"]}"' + (f" in run {each['run']}" if each["run"] else "")
        notify(
            f'Warning: What {loser} saved in {each["path"]} of memory "{memory}" was overridden by {winner}, which '
            f"changed the same lines. To see the lost lines, run: {each['command']}"
        )
    if more := len(lost[_OVERRIDES_NAMED:]):
        notify(f"{more:,} more overrides are listed by: agentkeep memory status --agent {agent.name} --json")
    return lost
