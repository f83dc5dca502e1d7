"""Finding the mounts that a command means, and saving several of them."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from agentkeep.client.client import AgentInfo, Client
from agentkeep.client.memory import Checkout
from agentkeep.client.mounts.mount import Mount, Notify
from agentkeep.client.mounts.outcome import Outcome
from agentkeep.client.mounts.saving import saving
from agentkeep.errors import AgentkeepError, Invalid, NotFound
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


def checkout_notes(checkout: Checkout, config: MemoryConfig, environ: Mapping[str, str]) -> list[str]:
    notes = [f"Warning: {warning}" for warning in checkout["warnings"]]
    if checkout["in_home"]:
        notes.append(f'No repository is named, so memory "{config.id}" is kept in {checkout["repository"]}')
        if environ.get("CI", "").lower() not in ("", "0", "false"):
            notes.append("Warning: In CI that repository will vanish with the runner. Name one with --repo.")
    return notes


def check_mounts(mounts: Sequence[Mount]) -> list[Outcome]:
    outcomes = []
    for mount in mounts:
        with saving(mount) as saver:
            outcomes.append(saver.check())
    return outcomes


def save_mounts(
    mounts: Sequence[Mount], *, message: str | None = None, all_pushed_at: Mapping[Path, str | None] | None = None
) -> list[Outcome]:
    """Save each memory, whatever becomes of the others, and only then wait for the pushes, which can go together.

    A run, which has claimed its mounts and is done with them, gives `all_pushed_at`: for each folder that had nothing
    unpushed at its checkout, the commit. If it is still there, the service need not be asked at all.
    """
    ends_run, alone = all_pushed_at is not None, len(mounts) == 1
    outcomes = []
    for mount in mounts:
        with saving(mount, claimed=ends_run) as saver:
            outcomes.append(saver.save(message, wait=alone, last=ends_run))
    for mount, outcome in zip(mounts, outcomes, strict=True):
        if outcome.error is None and (
            outcome.saved or (mount.folder, outcome.commit) not in (all_pushed_at or {}).items()
        ):
            await_push(mount.client, outcome, waited=alone)
    return outcomes


def await_push(client: Client, outcome: Outcome, *, waited: bool) -> None:
    """Give the push its bounded time, unless the save itself has `waited`.

    A new commit brings its own attempt, so a host that refused it is not asked twice. Otherwise older ones get one.
    """
    memory, saved = client.agent(outcome.agent).memory(outcome.memory), outcome.saved
    try:
        if saved and (waited or saved["pushed"]):
            push = saved["push"]
        elif saved and saved["changed"]:
            push = memory.await_push(saved["commit"])
        else:
            push = memory.save({}, base=outcome.commit, wait=True)["push"]
        outcome.account_for_push(push, embedded=client.embedded)
    except AgentkeepError as error:
        outcome.error = error
