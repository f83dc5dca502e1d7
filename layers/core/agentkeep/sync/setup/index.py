"""Finding bindings by branch: who follows one, for a webhook, and who owns one."""

import hashlib

from agentkeep.agents import registry
from agentkeep.errors import Conflict
from agentkeep.stores.backend import Backend
from agentkeep.stores.records import Record
from agentkeep.stores.table import ANY, Key, Write
from agentkeep.sync.binding import Binding


def subscribers_of(topic: str) -> str:
    return f"sync-subscribers#{topic}"


class Subscriber(Record):
    KEY = Key(subscribers_of("{topic}"), "{agent_id}")
    topic: str
    agent_id: str


class BranchOwner(Record):
    KEY = Key("sync-owner#{topic}", "owner")
    topic: str
    agent_id: str


def topic_of(url: str, branch: str) -> str:
    """The index key of a branch. Hosts name a repository with or without `.git`, and in any case."""
    return hashlib.sha256(f"{url.lower().removesuffix('.git')}\0{branch}".encode(errors="replace")).hexdigest()[:32]


def reindex(backend: Backend, old: Binding | None, new: Binding | None) -> list[Write]:
    """The writes that go with replacing one binding by another. Refuses a working branch that another agent owns."""
    was, now = _subscriptions(old), _subscriptions(new)
    writes: list[Write] = [row.delete(ANY) for key, row in was.items() if key not in now]
    writes += [row.put(ANY) for row in now.values()]
    released, claimed = _ownership(old), _ownership(new)
    if released and released != claimed:
        held = BranchOwner.get(backend.table, released.key)
        writes += [held.delete()] if held and held.agent_id == released.agent_id else []
    if new and claimed:
        held = BranchOwner.get(backend.table, claimed.key) or claimed
        if held.agent_id != new.agent_id and registry.by_id(backend, held.agent_id):
            raise Conflict(
                f"Another agent works on the branch {new.branch}. Disconnect that one first, or give no branch.",
                code="branch_taken",
            )
        writes.append(held.changed(agent_id=new.agent_id).put())
    return writes


def _subscriptions(binding: Binding | None) -> dict[Key, Subscriber]:
    if binding is None:
        return {}
    branches = [binding.branch, binding.source_branch, *([binding.review_branch] if binding.review_paths else [])]
    topics = (topic_of(binding.repository.url, branch) for branch in branches)
    return {row.key: row for row in (Subscriber(topic=topic, agent_id=binding.agent_id) for topic in topics)}


def _ownership(binding: Binding | None) -> BranchOwner | None:
    if binding is None or not binding.pushes:
        return None
    return BranchOwner(topic=topic_of(binding.repository.url, binding.branch), agent_id=binding.agent_id)
