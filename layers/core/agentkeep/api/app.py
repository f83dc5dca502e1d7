"""Every route of the service."""

from agentkeep.api.routes import agents, credentials, operations, service, tokens
from agentkeep.api.routing import Route

ROUTES: list[Route] = [
    *service.router.routes,
    *tokens.router.routes,
    *credentials.router.routes,
    *agents.router.routes,
    *operations.router.routes,
]
ROUTES += service.describing(ROUTES)
