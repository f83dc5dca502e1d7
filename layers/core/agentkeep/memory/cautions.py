"""What is allowed, but probably not meant: a public repository, and a branch that two agents share."""

import hashlib
from collections.abc import Iterator, Sequence

from agentkeep.agents import registry
from agentkeep.agents.registry import Agent
from agentkeep.errors import HostDenied, HostUnreachable
from agentkeep.hosts.github import GitHub
from agentkeep.memory.memory import Memory, reachable
from agentkeep.mirror.record import MirrorKey
from agentkeep.stores.backend import Backend
from agentkeep.stores.records import Record
from agentkeep.stores.table import ANY, Key

_VISIBILITY_SECONDS = 6 * 3600
_UNKNOWN_SECONDS = 600
_API_TIMEOUT_SECONDS = 3
_SHARERS_NAMED = 5


class Visibility(Record):
    KEY = Key("visibility#{repository}", "visibility")
    repository: str
    public: bool
    until: float

    def expiry(self) -> float:
        return self.until


class BranchUser(Record):
    """An agent that was once seen to use a branch. A reader removes the row if that is no longer so."""

    KEY = Key("{branch}", "{agent_id}")
    branch: str
    agent_id: str


def about(backend: Backend, memory: Memory, others: Sequence[Agent]) -> list[str]:
    """`others` are its `unexpected_sharers`."""
    if memory.in_home:
        return []
    warnings, key = [], memory.key
    if _is_public(backend, memory):
        warnings.append(
            f'{key.repository.github} is public, so anyone can read memory "{memory.config.id}". '
            "To keep it private, point target-repo at a private repository."
        )
    if others:
        names = sorted({f'"{each.name}"' if each.owner == key.owner else "one of another owner" for each in others})
        warnings.append(
            f"Another agent already uses the branch {key.branch} of {key.repository}: {', '.join(names)}. "
            "They share this memory. To keep them apart, give each its own branch-name. If it is meant, set "
            "`shared: true`."
        )
    return warnings


def note_branches(backend: Backend, agent: Agent) -> None:
    """Let later agents learn that this one uses its branches."""
    for memory in reachable(backend.settings, agent):
        if not memory.in_home:
            backend.table.transact(_user(memory).put(ANY))


def once_on(backend: Backend, key: MirrorKey) -> Iterator[str]:
    """The ids of the agents that were seen to use a branch. Some may have left it since."""
    return (user.agent_id for user in BranchUser.query(backend.table, _partition(key)))


def unexpected_sharers(backend: Backend, memory: Memory) -> list[Agent]:
    """A few of the other agents on the memory's branch, unless it is meant to be shared."""
    if memory.in_home or memory.config.shared:
        return []
    own = _user(memory)
    users = list(BranchUser.query(backend.table, own.branch, limit=_SHARERS_NAMED + 1))
    others = []
    for user in (user for user in users if user.agent_id != own.agent_id):
        agent = registry.by_id(backend, user.agent_id)
        if agent and any(_partition(each.key) == own.branch for each in reachable(backend.settings, agent)):
            others.append(agent)
        else:
            backend.table.transact(user.delete(ANY))
    return others


def _is_public(backend: Backend, memory: Memory) -> bool:
    """GitHub is asked a few times a day. If it does not answer, there is no warning, and no failure either."""
    if (name := memory.key.repository.github) is None:
        return False
    if known := Visibility.get(backend.table, Visibility.KEY.format(repository=name)):
        return known.public
    credential = memory.credential(backend)
    try:
        token = credential.token_for("read") if credential else None
        found = GitHub(backend.settings.github_api_url, token, _API_TIMEOUT_SECONDS).repository(name)
    except (HostDenied, HostUnreachable):
        found = None
    until = backend.clock.now() + (_VISIBILITY_SECONDS if found else _UNKNOWN_SECONDS)
    known = Visibility(repository=name, public=found is not None and not found.private, until=until)
    backend.table.transact(known.put(ANY))
    return known.public


def _user(memory: Memory) -> BranchUser:
    return BranchUser(branch=_partition(memory.key), agent_id=memory.agent.id)


def _partition(key: MirrorKey) -> str:
    return f"branch#{key.repository.digest}#{hashlib.sha256(key.branch.encode()).hexdigest()[:24]}"
