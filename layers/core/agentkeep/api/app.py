"""Every route of the service."""

from agentkeep.api.routes import (
    agents,
    chat,
    credentials,
    files,
    held,
    memory,
    memory_history,
    operations,
    saves,
    service,
    sessions,
    snapshots,
    tokens,
    workflow,
    workspace,
)
from agentkeep.api.routing import Route

ROUTES: list[Route] = [
    *service.router.routes,
    *tokens.router.routes,
    *credentials.router.routes,
    *agents.router.routes,
    *operations.router.routes,
    *files.router.routes,
    *snapshots.router.routes,
    *workspace.router.routes,
    *saves.router.routes,
    *workflow.router.routes,
    *memory.router.routes,
    *memory_history.router.routes,
    *held.router.routes,
    *sessions.router.routes,
    *chat.router.routes,
]
ROUTES += service.describing(ROUTES)
