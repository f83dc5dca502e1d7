"""Giving an agent a GitHub repository. Every step looks before it acts, so all of it can be repeated."""

from typing import Annotated

from pydantic import Field

from agentkeep.agents.receipts import Receipt
from agentkeep.agents.registry import Agent
from agentkeep.agents.signing import signer_of
from agentkeep.errors import Conflict, NotFound
from agentkeep.git import packfile
from agentkeep.git.editing import SERVICE, add_commit
from agentkeep.git.objects import EMPTY_TREE, Kind
from agentkeep.hosts.github import GitHub, RepositoryInfo
from agentkeep.hosts.opening import open_remote
from agentkeep.hosts.remote import RefUpdate
from agentkeep.hosts.repository import Repository, parse_repository
from agentkeep.memory.access import credential_for
from agentkeep.mirror.clone import Clone
from agentkeep.rules.hosts import Credential
from agentkeep.stores.backend import Backend
from agentkeep.stores.records import Input
from agentkeep.sync.binding import find_binding
from agentkeep.sync.setup.branches import working_branch
from agentkeep.sync.setup.connect import NewConnection, connect


class NewRepository(Input):
    """A GitHub repository, of a user or an organisation. An existing public one is used only if `private` is false."""

    repo_owner: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,99}$")]
    repo_name: Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,100}$")]
    create_repo: bool = True
    private: bool = True
    description: Annotated[str, Field(max_length=1000)] | None = None


def prepare(backend: Backend, agent: Agent, asked: NewRepository) -> bool:
    """Leave the agent connected on a working branch, and say whether the repository was created."""
    name = f"{asked.repo_owner}/{asked.repo_name}"
    repository = parse_repository(name, backend.settings)
    binding = find_binding(backend, agent.id)
    if binding and not (binding.repository == repository and binding.pushes):
        raise Conflict(
            f"The agent is connected to {binding.repository} in {binding.mode} mode. First run: agentkeep git "
            f"disconnect --agent {agent.name}",
            code="already_connected",
        )

    def credential(branch: str) -> Credential | None:
        return credential_for(backend, agent_id=agent.id, owner=agent.owner, repository=repository, branch=branch)

    own = credential(binding.branch if binding else working_branch(backend, agent))
    info, created = _found_or_created(backend, own, asked)
    if asked.private and not info.private and not binding:
        raise Conflict(
            f"{name} exists and is public, so anyone could read the agent's files. Make it private, or say that this "
            "is wanted: --public, or `private: false`.",
            code="repo_public",
        )
    if credential(info.default_branch) == own:  # a grant may cover the agent's own branch and no other
        _start_if_empty(backend, agent.owner, repository, own, info.default_branch)
    connect(backend, Receipt(backend), agent, repository, NewConnection(repo=name, mode="working-branch"))
    return created


def _found_or_created(
    backend: Backend, credential: Credential | None, asked: NewRepository
) -> tuple[RepositoryInfo, bool]:
    settings, name = backend.settings, f"{asked.repo_owner}/{asked.repo_name}"
    token = credential.token_for("push") if credential else None
    github = GitHub(settings.github_api_url, token, settings.git_timeout_seconds)
    if asked.create_repo:
        return github.ensure_repository(asked.repo_owner, asked.repo_name, asked.private, asked.description)
    if info := github.repository(name):
        return info, False
    raise NotFound(
        f"GitHub has no repository {name} that the credential can see. Give it access, or let this create one.",
        code="repo_not_found",
    )


def _start_if_empty(
    backend: Backend, owner: str, repository: Repository, credential: Credential | None, branch: str
) -> None:
    """Give the default branch an empty first commit. Otherwise the agent's branch would become the default.

    If the host refuses, someone was quicker or a ruleset forbids it, and the agent can do without.
    """
    remote = open_remote(repository, credential, backend.settings)
    if branch in remote.list_branches([branch]).tips:
        return
    scratch = Clone(backend.objects, "", (), find_signer=lambda: signer_of(backend, owner))
    commit = add_commit(scratch, EMPTY_TREE, [], author=SERVICE, message="Start", at=backend.clock.now())
    entries = [packfile.encode(Kind.COMMIT, scratch.read(commit, Kind.COMMIT)), packfile.encode(Kind.TREE, b"")]
    remote.push([RefUpdate(branch, None, commit)], packfile.pack(len(entries), entries))
