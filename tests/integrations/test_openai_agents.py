import asyncio
import random
from contextlib import closing

import pytest
from agents import Agent, RunConfig, Runner, Session, SessionSettings, SQLiteSession, function_tool
from agents.testing import ScriptedModel, assistant_message, function_call

from agentkeep.integrations.openai_agents import AgentkeepSession
from tests.support.conversations import numbered

UNTRACED = RunConfig(tracing_disabled=True)


def test_it_answers_as_the_sdks_sqlite_session_does(agent):
    chance, ours = random.Random(5), AgentkeepSession(agent, "user/42 é")
    assert isinstance(ours, Session)

    async def compare(theirs):
        for step in range(40):
            method, *arguments = chance.choice(
                [("add_items", numbered(step * 10, step * 10 + chance.randrange(5)))] * 6
                + [("pop_item",)] * 5
                + [("get_items", chance.choice([0, 1, 2, 7])), ("get_items", 100), ("clear_session",)]
            )
            assert await getattr(ours, method)(*arguments) == await getattr(theirs, method)(*arguments), method
            assert await ours.get_items() == await theirs.get_items()

    with closing(SQLiteSession("reference")) as theirs:
        asyncio.run(compare(theirs))


@pytest.mark.local_only
def test_the_settings_limit_gives_the_latest_items(agent):
    session = AgentkeepSession(agent, "s", session_settings=SessionSettings(limit=2))
    asyncio.run(session.add_items(numbered(1, 6)))
    assert asyncio.run(session.get_items()) == numbered(4, 6)
    assert asyncio.run(AgentkeepSession(agent, "other").get_items()) == []


@pytest.mark.slow
@pytest.mark.local_only
def test_a_long_run_resumes_with_a_summary_and_whole_tool_exchanges(agent):
    @function_tool
    def look(path: str) -> str:
        return f"{path} says " + "words " * 60

    for turn in range(12):
        model = ScriptedModel(
            [[function_call("look", {"path": "a"}, call_id=f"c{turn}")], [assistant_message("Done.")]]
        )
        session, assistant = AgentkeepSession(agent, "s", context_limit=1200), Agent("a", model=model, tools=[look])
        asyncio.run(Runner.run(assistant, f"Turn {turn}", session=session, run_config=UNTRACED))
    summary, *recent = model.calls[0].input
    assert "It began with user: Turn 0" in summary["content"]
    calls, results = (
        [item["call_id"] for item in recent if item.get("type") == kind]
        for kind in ("function_call", "function_call_output")
    )
    assert (calls, calls[-1]) == (results, "c10")
    assert agent.sessions["openai:s"].info()["message_count"] == 12 * 4
