import pkgutil
import subprocess
import sys

from agentkeep.api import routes
from agentkeep.api.app import all_routes, routes_for


def test_every_route_is_found_by_its_own_path():
    served = {route.function.__module__ for route in all_routes()}
    assert served >= {module.name for module in pkgutil.iter_modules(routes.__path__, f"{routes.__name__}.")}
    assert [route.path for route in all_routes() if route not in routes_for(route.path)] == []


def test_the_handler_loads_no_feature_until_a_request_needs_it():
    program = "import sys, agentkeep.api.handler; print(*sys.modules)"

    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()

    names = ("git", "hosts", "mirror", "memory", "workspace", "sync", "sessions", "schedules")
    features = {f"agentkeep.{name}" for name in names}
    assert (features | {"dulwich", "pygit2", "ruamel.yaml", "zstandard"}).isdisjoint(loaded)
