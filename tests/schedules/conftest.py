import pytest


@pytest.fixture
def clock(clock):
    """Just past a full hour, so that no minute passes by itself during a test."""
    clock.advance(3601 - clock.now() % 3600)
    return clock


@pytest.fixture
def scout(api):
    return api.agent("scout")
