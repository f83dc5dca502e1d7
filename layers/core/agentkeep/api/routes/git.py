"""Git sync: connecting an agent's workspace to a repository, syncing it, and its health."""

from typing import Annotated, Any

from pydantic import Field

from agentkeep.agents.operations import Started
from agentkeep.api.paging import Cursor, Limit
from agentkeep.api.routes import operations
from agentkeep.api.routes.agents import visible_page
from agentkeep.api.routes.memory import Finding
from agentkeep.api.routes.operations import OperationView
from agentkeep.api.routing import AGENT, AGENT_PATH, OWNER, PUBLIC, VIEWER, Call, Router
from agentkeep.git.merge.tree import Side
from agentkeep.hosts.repository import parse_repository
from agentkeep.memory import screening
from agentkeep.memory.log import Log
from agentkeep.rules.paths import tidied
from agentkeep.snapshots.entries import check_path, quote, unquote
from agentkeep.stores.records import Input, Value
from agentkeep.sync import browsing
from agentkeep.sync.binding import require_binding
from agentkeep.sync.engine.apply import Synced
from agentkeep.sync.engine.run import require_conflict
from agentkeep.sync.health import status
from agentkeep.sync.health.status import GitStatus
from agentkeep.sync.setup import connect
from agentkeep.sync.setup.connect import Connection, NewConnection, Switches
from agentkeep.sync.setup.initialize import NewRepository
from agentkeep.sync.triggers import webhooks

router = Router()

GIT_PATH = f"{AGENT_PATH}/git"
MAX_FILE_CHOICES = 1000
_LONG_WORK: dict[str, Any] = {"finish": operations.outcome, "answers": {200: Synced, 202: OperationView}}


class SyncRequest(Input):
    message: Annotated[str, Field(max_length=5000)] | None = None


class Resolution(Input):
    """The owner's choice for the `conflict` shown: a side for some `files`, and for the rest. Ours is the workspace."""

    choice: Side
    files: Annotated[dict[str, Side], Field(max_length=MAX_FILE_CHOICES)] | None = None
    conflict: Annotated[str, Field(max_length=64)] | None = None


class Reset(Input):
    """The files and folders to reset. Without any, that is every tracked file but for live data and ignore rules."""

    paths: Annotated[list[str], Field(max_length=MAX_FILE_CHOICES)] | None = None


class Fleet(Value):
    agents: list[GitStatus]
    next: str | None


@router.route("PUT", GIT_PATH, OWNER)
def connect_git(call: Call, body: NewConnection) -> Connection:
    """Connect the agent to a repository. This checks access and does not sync. It is safe to repeat."""
    repository = parse_repository(body.repo, call.backend.settings, paths=call.caller.role == "admin")
    return connect.connect(call.backend, call.receipt, call.agent, repository, body)


@router.route("GET", GIT_PATH, VIEWER)
def get_git(call: Call) -> Connection:
    """Show what the agent is connected to."""
    return Connection.of(connect.existing(call.backend, call.agent))


@router.route("PATCH", GIT_PATH, OWNER)
def change_git(call: Call, body: Switches) -> Connection:
    """Change auto-sync, the interval, the freeze or the review paths. This contacts nobody."""
    return connect.change(call.backend, call.receipt, call.agent, body)


@router.route("DELETE", GIT_PATH, OWNER)
def disconnect_git(call: Call) -> Connection:
    """Disconnect the agent. Its workspace and its branch stay; commits that were never pushed are dropped."""
    return connect.disconnect(call.backend, call.receipt, call.agent)


@router.route("POST", f"{GIT_PATH}/initialize", OWNER, **_LONG_WORK)
def initialize_git(call: Call, body: NewRepository) -> Started:
    """Create a GitHub repository if need be, connect the agent on a working branch, and sync. It is safe to repeat."""
    return operations.start(call, "git-initialize", **dict(body))


@router.route("GET", f"{GIT_PATH}/status", VIEWER)
def get_git_status(call: Call) -> GitStatus:
    """Show the agent's colour and the reason. This contacts nobody and changes nothing."""
    return status.statuses(call.backend, [call.agent])[0]


@router.route("GET", "/api/git/status", VIEWER)
def list_git_statuses(call: Call, cursor: Cursor = None, limit: Limit = 1000) -> Fleet:
    """Show the status of every agent that the caller can see, by name. One without a repository is gray."""
    agents, following = visible_page(call, cursor, limit)
    return Fleet(agents=status.statuses(call.backend, agents), next=following)


@router.route("POST", f"{GIT_PATH}/sync", AGENT, **_LONG_WORK)
def sync_git(call: Call, body: SyncRequest) -> Started:
    """Commit the workspace's changes, merge new commits into it, and push. In source mode this only pulls."""
    require_binding(call.backend, call.agent)
    return operations.start(call, "git-sync", message=body.message)


@router.route("POST", f"{GIT_PATH}/pull", AGENT, **_LONG_WORK)
def pull_git(call: Call) -> Started:
    """Bring new commits into the workspace, and commit none of its changes."""
    require_binding(call.backend, call.agent)
    return operations.start(call, "git-pull")


@router.route("GET", f"{GIT_PATH}/conflict", AGENT)
def get_git_conflict(
    call: Call, cursor: str | None = None, limit: Annotated[int, Field(ge=1, le=100)] = 50
) -> browsing.ConflictDetail:
    """Show base, ours and theirs for each path in conflict."""
    return browsing.conflict(call.backend, call.agent, cursor=cursor, limit=limit)


@router.route("POST", f"{GIT_PATH}/resolve", OWNER, **_LONG_WORK)
def resolve_git(call: Call, body: Resolution) -> Started:
    """Settle the conflict, for all paths or for each. It is refused if either side has since changed."""
    conflict = require_conflict(require_binding(call.backend, call.agent))
    return operations.start(
        call, "git-resolve", choice=body.choice, files=body.files or {}, conflict=body.conflict or conflict.known
    )


@router.route("POST", f"{GIT_PATH}/reset", OWNER, **_LONG_WORK)
def reset_git(call: Call, body: Reset) -> Started:
    """Pull, and make tracked files match the source branch, as a new snapshot and on a working branch a new commit."""
    require_binding(call.backend, call.agent)
    paths = [quote(check_path(tidied(unquote(path)) or path)) for path in body.paths or ()]
    return operations.start(call, "git-reset", paths=paths)


@router.route("GET", f"{GIT_PATH}/proposal", AGENT)
def get_git_proposal(
    call: Call, cursor: str | None = None, limit: Annotated[int, Field(ge=1, le=100)] = 50
) -> browsing.ProposalDetail:
    """Show the diff of each file that awaits review. There are no files if nothing does."""
    return browsing.proposal(call.backend, call.agent, cursor=cursor, limit=limit)


@router.route("GET", f"{GIT_PATH}/log", VIEWER)
def get_git_log(call: Call, cursor: Cursor = None, limit: Limit = 50) -> Log:
    """List the commits that the agent has, newest first."""
    return browsing.log(call.backend, call.agent, cursor=cursor, limit=limit)


@router.route("POST", f"{GIT_PATH}/allow", OWNER)
def allow_git_finding(call: Call, body: Finding) -> screening.Allowed:
    """Allow one threat finding, so that the next sync commits its file."""
    return screening.allow(call.backend, call.receipt, call.agent, body.finding)


@router.route("POST", "/api/webhooks/github", PUBLIC, accepts=("application/json", "application/x-www-form-urlencoded"))
def receive_github_webhook(call: Call, body: bytes) -> webhooks.Delivered:
    """Pull at once for the agents that follow a pushed branch. `X-Hub-Signature-256` must sign the body."""
    headers = call.request.headers
    return webhooks.receive(call.backend, headers.get("x-github-event"), headers.get("x-hub-signature-256"), body)
