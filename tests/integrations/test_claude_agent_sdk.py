import asyncio
import itertools

import pytest
from claude_agent_sdk.testing import run_session_store_conformance

from agentkeep.errors import NotFound
from agentkeep.integrations.claude_agent_sdk import AgentkeepSessionStore

KEY = {"project_key": "project", "session_id": "session"}


@pytest.mark.local_only
def test_the_sdks_conformance_suite_passes(client):
    names = (f"agent-{number}" for number in itertools.count())
    asyncio.run(
        run_session_store_conformance(
            lambda: AgentkeepSessionStore(client.agent(client.create_agent(next(names))["name"]))
        )
    )


@pytest.mark.local_only
def test_appends_keep_call_order_and_a_repeated_uuid_counts_once(agent):
    store, entries = AgentkeepSessionStore(agent), [{"type": "user", "uuid": f"u{n}"} for n in range(20)]
    marker = {"type": "tag"}

    async def scenario():
        await asyncio.gather(*(store.append(KEY, [entry]) for entry in entries))
        await store.append(KEY, [entries[3], marker, marker])
        return await store.load(KEY)

    assert asyncio.run(scenario()) == [*entries, marker, marker]


@pytest.mark.local_only
def test_keys_of_any_spelling_stay_apart(agent):
    store, names = AgentkeepSessionStore(agent), ["a", "a:b", "a/b", "a~2Fb", "a%2Fb", "..", "é 😀", "-" * 210]

    async def scenario():
        for project, session in itertools.product(names[:3], names):
            await store.append({"project_key": project, "session_id": session}, [{"type": project + session}])
        assert sorted(each["session_id"] for each in await store.list_sessions("a")) == sorted(names)
        assert await store.load({"project_key": "a:b", "session_id": "a/b"}) == [{"type": "a:ba/b"}]

    asyncio.run(scenario())


@pytest.mark.local_only
def test_a_misspelt_agent_is_an_error_and_not_an_empty_transcript(client):
    with pytest.raises(NotFound, match="no agent"):
        asyncio.run(AgentkeepSessionStore(client.agent("nobody")).load(KEY))


def test_after_a_reset_there_is_nothing_to_resume(agent):
    store = AgentkeepSessionStore(agent)
    asyncio.run(store.append(KEY, [{"type": "user"}]))
    agent.reset()
    assert (asyncio.run(store.load(KEY)), asyncio.run(store.list_sessions("project"))) == (None, [])
