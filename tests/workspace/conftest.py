import os

import pytest

from agentkeep.agents import registry
from agentkeep.workspace.service import Workspace
from tests.support.programs import Programs


@pytest.fixture
def workspace(client):
    """The client's handle on the workspace of a new agent, `scout`."""
    client.create_agent("scout")
    return client.agent("scout").workspace


@pytest.fixture
def stored(backend, workspace):
    """The same workspace from inside the service."""
    return Workspace(backend, registry.by_name(backend, "scout"))


@pytest.fixture
def routes(api, workspace):
    return api.under("scout")


@pytest.fixture
def here(tmp_path):
    (tmp_path / "here").mkdir()
    return tmp_path / "here"


@pytest.fixture
def there(tmp_path):
    (tmp_path / "there").mkdir()
    return tmp_path / "there"


@pytest.fixture
def programs(tmp_path):
    with Programs(tmp_path, dict(os.environ)) as started:
        yield started


@pytest.fixture
def told():
    return []
