"""Choosing an agent's branches, and checking with the host that it may use them."""

from typing import NamedTuple

from agentkeep.agents.registry import Agent
from agentkeep.errors import BadConfig
from agentkeep.hosts.opening import open_remote
from agentkeep.hosts.remote import Remote, RemoteRefs
from agentkeep.hosts.repository import Repository
from agentkeep.memory.access import credential_for
from agentkeep.rules.paths import branch_problem
from agentkeep.stores.backend import Backend

_USUAL = ("main", "master")
_ID_CHARACTERS = 8


class Branches(NamedTuple):
    """`renamed` says that the earlier source is gone, so that this one is taken for its successor."""

    own: str
    source: str
    renamed: bool


def working_branch(backend: Backend, agent: Agent) -> str:
    return f"{_prefix(backend)}{agent.name}/{agent.id[:_ID_CHARACTERS]}"


def for_working(
    backend: Backend, agent: Agent, repository: Repository, own: str | None, source: str | None, last: str | None
) -> Branches:
    """The agent's own branch and its source, in working-branch mode. Without a `source`, `last` stays if it exists."""
    own = _checked(own or working_branch(backend, agent))
    remote = remote_for(backend, agent, repository, own)
    refs = _list_branches(remote, repository, source, last)
    # The first branch that is pushed to an empty repository becomes its default, and that may be an agent's.
    agents_default = (refs.default_branch or "").startswith(_prefix(backend))
    source = source or _default(refs, last, None if agents_default else refs.default_branch)
    if own == source or (own == refs.default_branch and not agents_default):
        raise BadConfig(
            f"An agent never pushes to {own}, which is the source or the default branch. Give no branch, or use "
            "source mode to only pull.",
            code="default_branch",
        )
    remote.check_writable()
    return Branches(own, source, renamed=last not in refs.tips)


def for_source(
    backend: Backend, agent: Agent, repository: Repository, own: str | None, source: str | None, last: str | None
) -> Branches:
    """The branch and its source in source mode, where they are one. This never asks for write access."""
    if own and own != (source or last):
        raise BadConfig("In source mode an agent has no branch of its own. Name the one to pull as the source branch.")
    refs = _list_branches(remote_for(backend, agent, repository, source or last or ""), repository, source, last)
    source = source or _default(refs, last, refs.default_branch)
    return Branches(source, source, renamed=last not in refs.tips)


def remote_for(backend: Backend, agent: Agent, repository: Repository, branch: str) -> Remote:
    credential = credential_for(backend, agent_id=agent.id, owner=agent.owner, repository=repository, branch=branch)
    return open_remote(repository, credential, backend.settings)


def _list_branches(remote: Remote, repository: Repository, source: str | None, last: str | None) -> RemoteRefs:
    """Ask the host for the likely source branches. Only in an empty repository may the named one be missing."""
    names = [*_USUAL, *(_checked(name) for name in (source, last) if name and name not in _USUAL)]
    refs = remote.list_branches(names)
    if refs.default_branch and refs.default_branch not in names and (source or last) not in refs.tips:
        refs = remote.list_branches([*names, refs.default_branch])
    if source and refs.tips and source not in refs.tips:
        raise BadConfig(
            f"{repository} has no branch {source}. Name another source branch, such as {next(iter(refs.tips))}.",
            code="branch_missing",
        )
    return refs


def _default(refs: RemoteRefs, last: str | None, named: str | None) -> str:
    """The branch to take as the source. A bare repository's HEAD often names one that nobody ever pushed."""
    return next((name for name in (last, named, *_USUAL) if name and name in refs.tips), last or named or _USUAL[0])


def _prefix(backend: Backend) -> str:
    return f"{backend.settings.sync_branch_prefix.strip('/')}/"


def _checked(branch: str) -> str:
    if problem := branch_problem(branch):
        raise BadConfig(f"{problem} Choose another.", code="bad_branch")
    return branch
