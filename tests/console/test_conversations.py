import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.local_only


def said(count):
    return {"messages": [{"role": "user", "content": f"Message {number}."} for number in range(1, count + 1)]}


def test_a_session_is_read_and_its_working_memory_cleared(tab, api):
    agent = api.agent()
    agent.post("/sessions", {"id": "triage", "title": "Morning triage"}).ok()
    shapes = [
        {"role": "user", "content": "What is open?"},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "list_issues", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "Two issues"}]},
        {"role": {"odd": 1}, "content": [None, 7, [{"text": 1}]], "tool_calls": "none", "message": None},
        {"checkpoint": "step 3"},
    ]
    agent.post("/sessions/triage/messages", {"messages": shapes}).ok()
    page = tab.open("agents/scout/conversations")

    working = page.get_by_role("list", name="In working memory").get_by_role("listitem")
    expect(working).to_contain_text(["What is open?", "tool_use: list_issues", "Two issues", "7", "step 3"])
    tab.button("Clear working memory").click()
    tab.confirm("Clear")
    expect(working).to_have_count(0)
    expect(page.get_by_role("list", name="Cleared").get_by_role("listitem")).to_have_count(5)
    assert agent.get("/sessions/triage/context").ok()["messages"] == []


@pytest.mark.slow
def test_a_thread_marks_its_window_of_twenty_and_pages_back(tab, api):
    api.agent().post("/chat/messages", said(70), thread="support/#7").ok()
    page = tab.open("agents/scout/conversations")

    window = page.get_by_role("list", name="In the 20-message window").get_by_role("listitem")
    expect(window).to_have_count(20)
    expect(window.first).to_contain_text("Message 51.")
    tab.button("Earlier").click()
    expect(page.get_by_role("list", name="Outside the window").get_by_role("listitem").first).to_contain_text(
        "Message 1."
    )
    expect(window).to_have_count(0)


@pytest.mark.slow
def test_a_long_session_shows_its_summary_and_what_that_stands_for(tab, api):
    agent = api.agent()
    agent.post("/sessions", {"id": "long", "context_limit": 2000}).ok()
    turns = [{"role": "user", "content": f"Turn {number}. " + "word " * 100} for number in range(30)]
    agent.post("/sessions/long/messages", {"messages": turns}).ok()
    context = agent.get("/sessions/long/context").ok()
    page = tab.open("agents/scout/conversations")

    expect(page.get_by_role("list", name="Summarised").get_by_role("listitem")).to_have_count(context["verbatim_from"])
    page.get_by_text("Summary of earlier messages, by a digest").click()
    expect(page.get_by_text(context["summary"])).to_be_visible()
