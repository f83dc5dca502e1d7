"""One memory of one agent: its rules, and the branch that holds it."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from agentkeep.agents.registry import Agent
from agentkeep.errors import BadConfig, Forbidden, NotFound
from agentkeep.git import trees
from agentkeep.git.editing import agent_author
from agentkeep.git.objects import Author, ObjectStore
from agentkeep.hosts.repository import Repository, parse_repository
from agentkeep.memory.access import credential_for
from agentkeep.mirror.record import MirrorKey
from agentkeep.rules.config import MemoryConfig
from agentkeep.rules.hosts import Credential
from agentkeep.rules.paths import shown
from agentkeep.rules.threats import redact
from agentkeep.stores.backend import Backend
from agentkeep.stores.settings import Settings
from agentkeep.wording import some_of

_PATHS_NAMED = 5


@dataclass(frozen=True)
class Memory:
    """`in_home` says that no repository was named, so the local service keeps one."""

    agent: Agent
    config: MemoryConfig
    key: MirrorKey
    in_home: bool

    @property
    def author(self) -> Author:
        return agent_author(self.agent.name)

    @property
    def flags(self) -> str:
        """What names this memory on a command line."""
        return f"--agent {self.agent.name}" + ("" if self.config.id == "default" else f" --memory {self.config.id}")

    def require_writable(self, paths: Collection[str] = ()) -> None:
        """Refuse any change to a memory with `access: read`, whoever asks. `paths` are what it would have changed."""
        if self.config.read_only:
            named = some_of(sorted(paths), _PATHS_NAMED, lambda path: shown(redact(path)))
            outcome = f"the change to {named} was not saved" if paths else "nothing was changed"
            raise Forbidden(
                f'Memory "{self.config.id}" is read-only for agent "{self.agent.name}", so {outcome}. Make the change '
                "as an agent that may write, or have the owner remove `access: read` from the workflow.",
                code="read_only",
            )

    def credential(self, backend: Backend) -> Credential | None:
        return credential_for(
            backend,
            agent_id=self.agent.id,
            owner=self.key.owner,
            repository=self.key.repository,
            branch=self.key.branch,
            agent_name=self.agent.name,
        )

    def folder(self, store: ObjectStore, commit: str | None) -> str:
        """The tree of what the mount holds at `commit`."""
        return trees.subtree(store, store.tree_of(commit), self.config.path_in_branch)

    def in_branch(self, path: str) -> str:
        return f"{self.config.path_in_branch}/{path}" if self.config.path_in_branch else path


def find(settings: Settings, agent: Agent, memory_id: str) -> Memory:
    for config in agent.memories:
        if config.id == memory_id:
            return locate(settings, agent, config)
    ids = ", ".join(config.id for config in agent.memories)
    others = f"It has: {ids}." if ids else "Its workflow turns repo-memory off."
    raise NotFound(f'Agent "{agent.name}" has no memory "{memory_id[:80]}". {others}', code="memory_not_found")


def locate(settings: Settings, agent: Agent, config: MemoryConfig, *, paths: bool = True) -> Memory:
    """Find a memory's repository. Whether the caller may name a path is decided once, when it is stored."""
    if config.target_repo:
        repository = parse_repository(config.target_repo, settings, paths=paths)
    elif agent.repo:
        repository = parse_repository(agent.repo, settings, paths=True)
    elif settings.home:
        repository = Repository(url=str(Path(settings.home, "repositories", f"{agent.stem}-{agent.id[:8]}.git")))
    else:
        raise BadConfig(
            f'Memory "{config.id}" has no repository. Give target-repo in the workflow or --repo to the command, or '
            f"run: agentkeep agent set {agent.name} --repo OWNER/NAME",
            code="no_repository",
        )
    key = MirrorKey(
        owner=agent.owner, repository=repository.wiki() if config.wiki else repository, branch=config.branch
    )
    return Memory(agent, config, key, in_home=not (config.target_repo or agent.repo))


def on_branch(settings: Settings, agent: Agent | None, key: MirrorKey) -> Memory | None:
    """The memory by which the agent uses this mirror, if it does."""
    return next((memory for memory in reachable(settings, agent) if memory.key == key), None) if agent else None


def reachable(settings: Settings, agent: Agent) -> list[Memory]:
    """Those of the agent's memories that have a repository which may be contacted."""
    memories = []
    for config in agent.memories:
        try:
            memories.append(locate(settings, agent, config))
        except BadConfig:
            continue
    return memories
