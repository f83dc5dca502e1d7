"""Finding the memories and the mounts that a command means."""

import json
from collections.abc import Mapping
from pathlib import Path

from agentkeep.client.client import AgentInfo, Client
from agentkeep.client.mounts.mount import Mount, Notify
from agentkeep.errors import Invalid, NotFound
from agentkeep.rules.config import DEFAULT_MOUNT_ROOT, MemoryConfig
from agentkeep.rules.paths import path_problem

RUN_VARIABLE = "AGENTKEEP_RUN"
MOUNTS_VARIABLE = "AGENTKEEP_MEMORIES"
ROOT_VARIABLE = "AGENTKEEP_MOUNT_ROOT"


def memories_of(agent: AgentInfo, only: str | None = None) -> list[MemoryConfig]:
    configs = [MemoryConfig.from_json(each) for each in agent["memories"]]
    if only is None:
        return configs
    if chosen := [config for config in configs if config.id == only]:
        return chosen
    known = ", ".join(config.id for config in configs) or "none"
    raise NotFound(f'Agent "{agent["name"]}" has no memory "{only}". It has: {known}.', code="memory_not_found")


def one_memory(agent: AgentInfo, only: str | None) -> MemoryConfig:
    """The memory that is named, or else the only one, or else `default`."""
    configs = memories_of(agent, only)
    if chosen := [config for config in configs if len(configs) == 1 or config.id == "default"]:
        return chosen[0]
    known = ", ".join(config.id for config in configs) or "none"
    raise Invalid(f'Name a memory with --memory. Agent "{agent["name"]}" has: {known}.')


def root_of(given: Path | None) -> Path:
    return (given or Path(DEFAULT_MOUNT_ROOT)).expanduser().resolve()


def folder_under(root: Path | None, config: MemoryConfig) -> Path:
    if problem := path_problem(config.mount_folder):
        raise Invalid(f'The service named a folder for memory "{config.id}" that cannot be used. {problem}')
    folder = root_of(root) / config.mount_folder
    return folder.parent.resolve() / folder.name


def find_mounts(
    client: Client,
    environ: Mapping[str, str],
    notify: Notify,
    *,
    folder: Path | None = None,
    agent: str | None = None,
    memory: str | None = None,
    root: Path | None = None,
) -> list[Mount]:
    """The folder that is named, or else the mounts of the run around this process, or else the agent's."""
    run = environ.get(RUN_VARIABLE)
    in_run: dict[str, str] = json.loads(environ.get(MOUNTS_VARIABLE, "{}")) if run else {}
    same_root = root is None or str(root_of(root)) == environ.get(ROOT_VARIABLE)
    means_run = run and same_root and agent in (None, environ.get("AGENTKEEP_AGENT"))
    if folder:
        folders = [folder.resolve()]
    elif means_run and (memory is None or memory in in_run):
        folders = [Path(each) for memory_id, each in in_run.items() if memory in (None, memory_id)]
    elif agent:
        folders = [folder_under(root, config) for config in memories_of(client.agent(agent).info(), memory)]
    else:
        raise Invalid("This is not inside `agentkeep run`. Name a folder that is checked out, or give --agent NAME.")
    return [Mount(client, each, notify, run) for each in folders]
