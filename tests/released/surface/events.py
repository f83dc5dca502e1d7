"""The events on the bus. They have no schema, so a service is made to publish one of each."""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from agentkeep.local.service import Service
from agentkeep.stores.events import SOURCE
from agentkeep.stores.settings import Settings
from tests.released.surface.shapes import of_example
from tests.support.api import Api
from tests.support.backends import local_backend, published
from tests.support.clock import SkippingClock
from tests.support.githost import GitHost
from tests.support.work import settle


def events():
    with TemporaryDirectory() as folder, GitHost(Path(folder, "host")) as host:
        settings = Settings(one_machine=True, home=folder, admin_token="admin", tick_seconds=3600)
        backend = local_backend(Path(folder), settings, SkippingClock())
        with closing(Service(backend, embedded=True)) as service:
            scout = Api(service.url, "admin").agent("scout")
            scout.put("/git", {"repo": host.create(files={"README.md": "Hello\n"}).url}).ok()
            scout.post("/git/sync").ok()
            scout.post("/schedules", {"name": "often", "cron": "* * * * *"}).ok()
            backend.clock.advance(60)
            settle(backend)
        found = {event.type: {"source": SOURCE, "gives": of_example(event.detail)} for event in published(backend)}
    return dict(sorted(found.items()))
