"""Chat threads: exactly the last twenty messages."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from agentkeep.errors import Invalid, NotFound, TooLarge
from agentkeep.sessions.chat import MAX_MESSAGE_BYTES
from tests.support.conversations import numbered, said


def test_the_context_is_exactly_the_last_twenty_oldest_first(agent):
    assert agent.chat.context() == agent.chat.threads() == []
    for start, stop in [(0, 19), (19, 20), (20, 21), (21, 70)]:
        agent.chat.append(numbered(start, stop))
        assert agent.chat.context() == numbered(max(stop - 20, 0), stop)
    assert list(agent.chat.messages()) == numbered(0, 70)
    assert [(each["thread"], each["window_start"]) for each in agent.chat.threads()] == [("admin", 50)]


def test_a_thread_defaults_to_the_callers_name_and_the_agent_reads_any(api, agent):
    for name in ("ana", "ana b/é"):
        api.as_role("agent", name, "scout").under("scout").post("/chat/messages", {"messages": [said(name)]}).ok()
    own = api.as_role("agent", agent="scout").under("scout")
    assert own.get("/chat/context").ok()["messages"] == []
    assert own.get("/chat/context", thread="ana").ok()["messages"] == [said("ana")]
    assert own.get("/chat/context", thread="ana b/é").ok()["messages"] == [said("ana b/é")]


def test_writers_who_start_a_thread_together_lose_nothing(agent, routes):
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(lambda message: routes.post("/chat/messages", {"messages": [message]}).ok(), numbered(0, 12)))
    assert sorted(each["n"] for each in agent.chat.context()) == list(range(12))


def test_a_deleted_thread_starts_empty(agent):
    agent.chat.append([said("private")], thread="t")
    agent.chat.delete(thread="t")
    assert (agent.chat.context(thread="t"), agent.info()["storage_bytes"]) == ([], 0)
    with pytest.raises(NotFound, match='no thread "t"'):
        agent.chat.delete(thread="t")


@pytest.mark.local_only
def test_a_bad_name_or_a_huge_message_is_refused(agent):
    with pytest.raises(Invalid, match="printable"):
        agent.chat.append([said("hi")], thread="a\nb")
    with pytest.raises(TooLarge, match=r"messages\[1\]"):
        agent.chat.append([said("hi"), said("x" * MAX_MESSAGE_BYTES)])
    assert agent.chat.threads() == []
