"""A command's connection to the service. It opens on first use, and `main` closes it when the command ends."""

from contextlib import ExitStack
from functools import cache
from typing import TYPE_CHECKING

from agentkeep import connect

if TYPE_CHECKING:
    from agentkeep.client.client import Agent, Client

until_exit = ExitStack()


@cache
def open_client() -> "Client":
    return until_exit.enter_context(connect())


def open_agent(name: str) -> "Agent":
    return open_client().agent(name)
