"""Commits that no agent will push any more: `client.stranded`."""

from typing import TypedDict

from agentkeep.client.resource import Resource
from agentkeep.client.urls import segment
from agentkeep.wording import plural


class StrandedCommits(TypedDict):
    id: str
    owner: str
    agent: str | None
    repository: str
    branch: str
    commit: str | None
    unpushed: int
    unpushed_since: str | None
    reason: str | None


class Stranded(Resource):
    def list(self) -> list[StrandedCommits]:
        return self._call(dict[str, list[StrandedCommits]], "GET")["stranded"]

    def push(self, id: str, *, replay: bool = False) -> StrandedCommits:
        """Try again; it has worked if `unpushed` is 0. `replay` commits the files afresh on the host's branch."""
        return self._call(StrandedCommits, "POST", f"/{segment(id)}/push", {"replay": replay})

    def drop(self, id: str) -> StrandedCommits:
        return self._call(StrandedCommits, "DELETE", f"/{segment(id)}")


def explained(found: StrandedCommits) -> str:
    """What is stranded, why, and what to do."""
    return (
        f"The branch {found['branch']} of {found['repository']} has {plural(found['unpushed'], 'stranded commit')}, "
        f"and no agent uses it now. {found['reason']}\n"
        f"Correct the cause and run: agentkeep stranded push {found['id']}\n"
        f"Or give that work up: agentkeep stranded drop {found['id']}"
    )
