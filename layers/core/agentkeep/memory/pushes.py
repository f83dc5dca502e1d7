"""Whether a memory has reached its git host, and what the owner can do when it cannot."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from agentkeep.agents import credentials
from agentkeep.agents.receipts import Receipt
from agentkeep.agents.registry import Agent
from agentkeep.errors import Conflict, Invalid
from agentkeep.memory import authority, sharing
from agentkeep.memory.change import Change
from agentkeep.memory.files import Contents
from agentkeep.memory.memory import Memory, reachable
from agentkeep.memory.proposal import admit, propose
from agentkeep.memory.saving import trailers
from agentkeep.mirror.lock import exclusively
from agentkeep.mirror.push.wait import await_push, is_pushed
from agentkeep.mirror.record import Mirror, load_mirror, open_clone
from agentkeep.mirror.refresh import fetch_branch
from agentkeep.mirror.resolve import replay, take_remote
from agentkeep.mirror.transitions import Transition, request_push
from agentkeep.stores.backend import Backend
from agentkeep.stores.clock import moment
from agentkeep.stores.records import Value

WAIT_SECONDS = 20

Choice = Literal["replay", "remote"]


class PushState(Value):
    """Only `pending` passes by itself. `reason` says what is in the way and what to do."""

    state: Literal["pushed", "pending", "rejected", "denied", "diverged"]
    reason: str | None = None


class Standing(PushState):
    agent: str
    id: str
    repository: str
    branch: str
    commit: str | None
    remote_commit: str | None
    unpushed: int
    unpushed_since: datetime | None


class Chosen(Value):
    memory: str


class _Corrections(Change):
    limits_patch = False


def state_of(memory: Memory, mirror: Mirror) -> PushState:
    trouble, which = mirror.trouble, memory.flags
    if trouble is None:
        return PushState(state="pending" if mirror.unpushed else "pushed")
    if trouble.needs_choice:
        advice = (
            f"Nothing is lost, and nothing is pushed until the owner runs: agentkeep memory resolve {which} with "
            "--choice replay to commit the saved files afresh, or --choice remote to follow the host."
        )
        return PushState(state="diverged", reason=f"{trouble.reason} {advice}")
    if trouble.next_attempt is not None:
        return PushState(state="pending", reason=trouble.reason)
    retry = f"The memory is intact. Once the cause is corrected, run: agentkeep memory push {which}"
    if trouble.kind == "denied":
        return PushState(state="denied", reason=f"{trouble.reason}\n{retry}")
    replace = (
        f"To replace the unpushed commits with one of corrected files: agentkeep memory resolve {which} --choice replay"
    )
    return PushState(state="rejected", reason=f"{trouble.reason}\n{retry}\n{replace}")


def state_at(backend: Backend, memory: Memory, commit: str | None, *, waiting: bool) -> tuple[bool, PushState]:
    """Whether `commit` is on the host, whatever has been saved since; and if not, how the memory's push stands."""
    if waiting and wait(backend, memory, commit) and commit:
        return True, PushState(state="pushed")
    mirror = load_mirror(backend, memory.key)
    for fate in mirror.sharing.fates if mirror.sharing else ():
        if fate.commit == commit and fate.held_as:
            command = f"agentkeep memory held show {fate.held_as} --agent {memory.agent.name}"
            reason = f"The git host refused it, so it was taken out of the shared memory and is held. See: {command}"
            return False, PushState(state="denied", reason=reason)
        if fate.commit == commit:
            commit = fate.remade_as
    pushed = commit is not None and is_pushed(backend, mirror, commit)
    return pushed, PushState(state="pushed") if pushed else state_of(memory, mirror)


def standing(memory: Memory, mirror: Mirror) -> Standing:
    return Standing(
        **dict(state_of(memory, mirror)),
        agent=memory.agent.name,
        id=memory.config.id,
        repository=memory.key.repository.url,
        branch=memory.key.branch,
        commit=mirror.head,
        remote_commit=mirror.tip,
        unpushed=mirror.unpushed,
        unpushed_since=moment(mirror.unpushed_since) if mirror.unpushed_since else None,
    )


def standings(backend: Backend, agents: Sequence[Agent]) -> list[Standing]:
    """Of every memory of these agents, in one read."""
    memories = [memory for agent in agents for memory in reachable(backend.settings, agent)]
    mirrors = Mirror.get_or_blank(backend.table, *(Mirror(identity=memory.key) for memory in memories))
    return list(map(standing, memories, mirrors))


def try_again(backend: Backend, memory: Memory) -> None:
    memory.require_writable()
    mirror = sharing.noticed(backend, memory, load_mirror(backend, memory.key))
    request_push(backend, memory.key, saved_by=memory.agent.id, seen=mirror)


def wait(backend: Backend, memory: Memory, commit: str | None = None) -> bool:
    """Whether `commit`, by default the newest, reaches the host within a bounded time."""
    commit = commit or load_mirror(backend, memory.key).head
    return commit is None or await_push(backend, memory.key, commit, WAIT_SECONDS)


def finish_before_deletion(backend: Backend, agent: Agent) -> None:
    """An agent's own credential is erased with it, so what only that can push gets a bounded time first."""
    if not credentials.exists(backend, credentials.of_agent(agent.id)):
        return
    deadline = backend.clock.now() + WAIT_SECONDS
    for memory in reachable(backend.settings, agent):
        mirror = load_mirror(backend, memory.key)
        if mirror.head and mirror.unpushed:
            await_push(backend, memory.key, mirror.head, deadline - backend.clock.now())


def resolve(backend: Backend, receipt: Receipt, memory: Memory, choice: Choice, corrections: Contents) -> Chosen:
    """Give up the unpushed commits: for one commit of the same files with `corrections`, or for the host's branch."""
    memory.require_writable(corrections)
    if corrections and choice == "remote":
        raise Invalid('Corrected files go with the choice "replay". The choice "remote" takes the host\'s files.')
    seen = fetch_branch(backend, memory.key, memory.credential(backend))
    seen = authority.to_change(backend, memory, seen, review=True)
    admitted = admit(backend, memory, open_clone(backend, seen), _Corrections(seen.head, corrections))

    def replayed(mirror: Mirror) -> Transition:
        clone = open_clone(backend, mirror)
        tree = propose(backend, memory, clone, mirror.head, admitted).tree
        return replay(
            backend,
            mirror,
            clone,
            tree,
            author=memory.author,
            message=f"{memory.agent.name}: replay the memory's files",
            saved_by=memory.agent.id,
            trailers=trailers(memory),
        )

    def attempt(mirror: Mirror) -> Transition:
        if not (mirror.unpushed or mirror.trouble):
            raise Conflict(
                f'Memory "{memory.config.id}" is pushed, so there is nothing to resolve.', code="nothing_to_resolve"
            )
        moved = replayed(mirror) if choice == "replay" else take_remote(backend, mirror)
        receipt.commit(chosen, *moved.writes)
        return moved

    chosen = Chosen(memory=memory.config.id)
    exclusively(backend, memory.key, attempt).wake(backend)
    return chosen
