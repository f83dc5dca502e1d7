import pytest

from tests.support.mcp import Tools

pytestmark = pytest.mark.local_only


def test_recall_finds_notes_and_messages_as_far_as_the_role_may_read(tools, agent, api):
    tools.ok("write_memory", path="notes.md", content="We cache in Redis.\n")
    agent.sessions.open("monday").append([{"role": "user", "content": "Is it cached?"}])

    def found(caller, **options):
        return {hit["path"] or hit["session"] for hit in caller.ok("recall", query="caching?", **options)["hits"]}

    assert found(tools) == {"notes.md", "monday"}
    assert found(tools, sources=["session", "chat"], group=True) == {"monday"}
    assert found(Tools(api.as_role("viewer", agent="scout"))) == found(tools, memory_id="default") == {"notes.md"}
    assert "'workspace'" in tools.error("recall", query="a", sources=["notes"])
