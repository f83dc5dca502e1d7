import pytest


@pytest.fixture
def agent(client):
    client.create_agent("scout")
    return client.agent("scout")


@pytest.fixture
def routes(api, agent):
    return api.under(agent.name)
