"""Tools for the git sync of an agent's workspace."""

from typing import Annotated

from pydantic import Field

from agentkeep.api.mcp.gateway import Gateway
from agentkeep.api.mcp.tools import AboutAgent, Json, Toolbox
from agentkeep.api.routing import AGENT_PATH

box = Toolbox()

GIT = f"{AGENT_PATH}/git"


class AboutRepository(AboutAgent):
    repo_owner: Annotated[str, Field(description="The GitHub user or organisation.")]
    repo_name: Annotated[str, Field(description="The repository's name, without its owner.")]
    create_repo: Annotated[bool, Field(description="Create the repository if it does not exist.")] = True
    private: Annotated[bool, Field(description="Whether a new repository is private.")] = True
    description: Annotated[str | None, Field(description="For a new repository.")] = None


class RecentCommits(AboutAgent):
    limit: Annotated[int, Field(ge=1, le=100)] = 20


@box.tool("POST", f"{GIT}/initialize", "adds", open_world=True)
def initialize_github_sync(gateway: Gateway, arguments: AboutRepository) -> Json:
    """Connect an agent's workspace to a GitHub repository, which is created if need be."""
    data = arguments.model_dump(exclude={"agent_name"}, exclude_none=True)
    return gateway.json("POST", f"{gateway.agent_path(arguments.agent_name)}/git/initialize", data)


@box.tool("GET", f"{GIT}/status", "reads")
def get_git_status(gateway: Gateway, arguments: AboutAgent) -> Json:
    """Show the health of an agent's git sync and the reason for it, commits ahead and behind, and any conflict."""
    return gateway.json("GET", f"{gateway.agent_path(arguments.agent_name)}/git/status")


@box.tool("POST", f"{GIT}/sync", "adds", open_world=True)
def git_sync(gateway: Gateway, arguments: AboutAgent) -> Json:
    """Commit the workspace's changes, take in the remote's, and push. It never force-pushes.

    A conflict changes nothing, and is for the agent's owner to resolve. Follow a pending result with get_operation.
    """
    return gateway.json("POST", f"{gateway.agent_path(arguments.agent_name)}/git/sync")


@box.tool("POST", f"{GIT}/pull", "replaces", open_world=True)
def git_pull(gateway: Gateway, arguments: AboutAgent) -> Json:
    """Bring the remote's commits into the workspace, which can change and delete its files.

    A conflict changes nothing, and is for the agent's owner to resolve. Follow a pending result with get_operation.
    """
    return gateway.json("POST", f"{gateway.agent_path(arguments.agent_name)}/git/pull")


@box.tool("GET", f"{GIT}/log", "reads")
def get_git_log(gateway: Gateway, arguments: RecentCommits) -> Json:
    """List the newest commits on the branch that an agent's workspace syncs with."""
    return gateway.json("GET", f"{gateway.agent_path(arguments.agent_name)}/git/log", limit=arguments.limit)
