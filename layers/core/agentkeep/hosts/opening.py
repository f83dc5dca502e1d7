"""Choosing how to reach a repository: on this machine's disk, or over HTTP."""

from agentkeep.hosts.remote import REQUEST_SECONDS, Remote
from agentkeep.hosts.repository import Repository, check_allowed
from agentkeep.rules.hosts import Credential
from agentkeep.stores.settings import Settings


def open_remote(
    repository: Repository, credential: Credential | None, settings: Settings, seconds: float = REQUEST_SECONDS
) -> Remote:
    """A repository as a `Remote`. The credential is used only if it is for that host; `seconds` limits each request."""
    check_allowed(repository, settings)
    if repository.is_path:
        from agentkeep.hosts.local import DiskRemote  # Only a path needs dulwich's repositories.

        return DiskRemote(repository.url)
    from agentkeep.hosts.smart_http import SmartRemote
    from agentkeep.hosts.transport import GitTransport

    return SmartRemote(GitTransport(repository, credential, silence=settings.git_timeout_seconds, seconds=seconds))
