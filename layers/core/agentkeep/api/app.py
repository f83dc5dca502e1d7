"""Every route of the service. A request loads only the modules that could serve it, which keeps cold starts short."""

from collections.abc import Iterable, Sequence
from functools import cache
from importlib import import_module

from agentkeep.api.routing import Route, segments_of

# Each module under `api.routes`, with the sections of the paths that it serves.
MODULES = {
    "service": ("health", "whoami", "uploads"),
    "doctor": ("doctor",),
    "console": ("", "console"),
    "tokens": ("tokens",),
    "credentials": ("github-pat", "platform"),
    "agents": ("agents", "suspend", "resume"),
    "operations": ("operations",),
    "workflow": ("workflow",),
    "memory": ("memories",),
    "memory_history": ("memories",),
    "held": ("held",),
    "files": ("files", "workspace"),
    "snapshots": ("snapshots",),
    "workspace": ("workspace", "storage"),
    "saves": ("workspace",),
    "data": ("data",),
    "git": ("git", "webhooks"),
    "schedules": ("schedules", "runs"),
    "sessions": ("sessions", "reset"),
    "chat": ("chat",),
}
_ABOUT_ALL_ROUTES = ("mcp", "openapi.json")


def routes_for(path: str) -> Sequence[Route]:
    section = _section_of(path)
    if section in _ABOUT_ALL_ROUTES:
        return all_routes()
    return _load(module for module, sections in MODULES.items() if section in sections)


@cache
def all_routes() -> Sequence[Route]:
    from agentkeep.api.mcp.endpoint import serving
    from agentkeep.api.routes.service import describing

    routes = _load(MODULES)
    routes += serving(routes)
    routes += describing(routes)
    return routes


def _section_of(path: str) -> str:
    """The first segment after `/api/agents/{name}`, or after `/api`, or else of all."""
    match segments_of(path):
        case ["", "api", "agents", _, section, *_] | ["", "api", section, *_] | ["", section, *_]:
            return section
    return ""


def _load(modules: Iterable[str]) -> list[Route]:
    return [route for module in modules for route in import_module(f"agentkeep.api.routes.{module}").router.routes]
