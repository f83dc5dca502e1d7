import pytest


@pytest.fixture
def agent(client, host):
    client.create_agent("scout", repo=host.create().url)
    return client.agent("scout")
