"""The contracts of secrets and events, on both backends."""

import pytest

from agentkeep.errors import Invalid, TooLarge
from agentkeep.stores.checks import MAX_SECRET_BYTES
from agentkeep.stores.events import Event
from tests.support.backends import published

pytestmark = pytest.mark.contract


def test_a_secret_can_hold_any_text_and_be_replaced_and_deleted(backend):
    for value in ["plain", "", " {{ braces }}\n", "é\ud800", "x" * MAX_SECRET_BYTES]:
        backend.secrets.put("git/one", value)
        assert backend.secrets.get("git/one") == value
    with pytest.raises(TooLarge):
        backend.secrets.put("git/one", "x" * (MAX_SECRET_BYTES + 1))
    backend.secrets.delete("git/one")
    backend.secrets.delete("git/one")
    assert backend.secrets.get("git/one") is None


def test_secrets_whose_names_are_alike_stay_apart(backend):
    names = ["git", "Git", "git/one", "git.one"]
    for name in names:
        backend.secrets.put(name, name)
    assert [backend.secrets.get(name) for name in names] == names


def test_an_unsafe_secret_name_is_refused(backend):
    for name in ["", "../other", "a/./b", "/a", "a b", "a:1", "a\n"]:
        with pytest.raises(Invalid):
            backend.secrets.get(name)


def test_any_number_of_events_reach_the_bus(backend):
    events = [Event("thing.happened", {"number": number, "text": "é" * 20_000 * (number % 2)}) for number in range(23)]
    backend.events.publish(events)
    backend.events.publish([])
    with pytest.raises(TooLarge):
        backend.events.publish([Event("small", {}), Event("large", {"text": "x" * 300_000})])
    assert published(backend) == events
