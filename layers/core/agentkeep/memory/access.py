"""Choosing the credential with which an agent reaches a branch."""

from agentkeep.agents import credentials
from agentkeep.hosts.repository import Repository, check_allowed
from agentkeep.rules.hosts import Credential
from agentkeep.stores.backend import Backend


def credential_for(
    backend: Backend,
    *,
    agent_id: str | None,
    owner: str,
    repository: Repository,
    branch: str,
    agent_name: str | None = None,
) -> Credential | None:
    """Call this before each contact: the admin may have disallowed the host since the repository was named."""
    check_allowed(repository, backend.settings)
    if repository.is_path:
        return None
    return credentials.find(
        backend,
        agent_id=agent_id,
        owner=owner,
        url=repository.url,
        host=repository.host,
        branch=branch,
        agent_name=agent_name,
    )
