import pytest


@pytest.fixture
def scout(api):
    return api.agent("scout")
