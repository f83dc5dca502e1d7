"""Giving a command or a model one agent, and none of its caller's further reach."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from agentkeep.client.client import Client
from agentkeep.errors import AgentkeepError, Forbidden


@contextmanager
def agent_token(client: Client, agent: str, name: str, seconds: int, notify: Callable[[str], None]) -> Iterator[str]:
    """A token that can reach this agent alone, until the block ends. A caller that has no more passes its own on."""
    try:
        made = client.tokens.create("agent", name, agent=agent, expires_in=seconds)
    except Forbidden as refusal:
        made, role = None, refusal.extra.get("role") or client.whoami()["role"]
    if made is None:
        if role != "agent":
            raise Forbidden(f"A token with the role {role} cannot run an agent. Use an agent's or its owner's token.")
        yield client.transport.token
        return
    try:
        yield made["token"]
    finally:
        try:
            client.tokens.revoke(made["id"])
        except AgentkeepError:
            command = f"agentkeep token revoke {made['id']}"
            notify(f"Warning: The {name}'s token is not revoked. It will expire, or run: {command}")
