"""Repo memory as a model uses it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from agentkeep.agents.receipts import Receipt
from agentkeep.api.mcp.endpoint import Reply
from agentkeep.api.mcp.memory_tools import MAX_READ_CHARACTERS
from agentkeep.errors import Unavailable
from agentkeep.memory import contents
from tests.support.mcp import Tools, rpc
from tests.support.memories import workflow


def test_a_note_is_written_found_edited_and_deleted(tools, agent):
    tools.ok("write_memory", path="team/notes.md", content="We release on Mondays.", message="Note the day")
    tools.ok("append_memory", path="team/notes.md", content="Never on Fridays.")
    tools.ok("edit_memory", path="team/notes.md", old_text="Mon", new_text="Tues")
    assert tools.ok("read_memory", path="team/notes.md")["content"] == "We release on Tuesdays.\nNever on Fridays.\n"
    assert tools.ok("search_memory", query="FRIDAY")["matches"] == [
        {"path": "team/notes.md", "line": 2, "text": "Never on Fridays."}
    ]
    listed = tools.ok("list_memory", path="team/")
    assert (listed["files"], listed["rules"]["max_file_size"]) == ([{"path": "team/notes.md", "size": 42}], 10_240)
    assert tools.ok("list_memory", path="tea")["files"] == []
    tools.ok("delete_memory", path="team/notes.md")
    assert (agent.memory().files(), agent.memory().log()[-1]["message"][:12]) == ([], "Note the day")


@pytest.mark.slow
def test_appends_at_the_same_moment_are_all_kept(api, agent):
    def append(number):
        arguments = {"agent_name": "scout", "path": "notes.md", "content": f"note {number % 10}"}
        return api.post("/mcp", rpc("tools/call", name="append_memory", arguments=arguments)).ok()["result"]["isError"]

    with ThreadPoolExecutor(12) as pool:
        assert not any(pool.map(append, range(12)))
    assert sorted(agent.memory().read("notes.md").decode().splitlines()) == sorted(f"note {n % 10}" for n in range(12))


def test_appends_whose_message_failed_after_they_were_saved_are_not_repeated(api, agent, monkeypatch):
    arguments = {"agent_name": "scout", "path": "notes.md", "content": "note"}
    batch, commit = [rpc("tools/call", name="append_memory", arguments=arguments)] * 2, Receipt.commit

    def losing_the_reply(receipt, result, *writes):
        if isinstance(result, Reply):
            raise Unavailable("The table is down.")
        return commit(receipt, result, *writes)

    with monkeypatch.context() as patch:
        patch.setattr(Receipt, "commit", losing_the_reply)
        api.post("/mcp", batch, key="once").refused(503)

    assert [each["result"]["isError"] for each in api.post("/mcp", batch, key="once").ok()] == [False, False]
    assert agent.memory().read("notes.md") == b"note\nnote\n"


@pytest.mark.local_only
def test_a_new_file_does_not_read_the_rest_of_the_memory(tools, agent, monkeypatch):
    agent.memory().save({"large.md": "x" * 2000}, base=None)
    monkeypatch.setattr(contents, "MAX_READ_BYTES", 1000)

    assert tools.ok("write_memory", path="new.md", content="small")["committed"]


@pytest.mark.slow
def test_a_write_over_what_someone_changed_meanwhile_is_refused(tools, agent):
    read_at = tools.ok("write_memory", path="a.md", content="first")["commit"]
    tools.ok("write_memory", path="other.md", content="no matter")
    tools.ok("write_memory", path="a.md", content="theirs", base_commit=read_at)
    assert "Call read_memory" in tools.error("write_memory", path="a.md", content="mine", base_commit=read_at)
    assert "stale_base" in tools.error("delete_memory", path="a.md", base_commit=read_at)
    assert agent.memory().read("a.md") == b"theirs"


@pytest.mark.local_only
def test_a_call_that_is_sent_again_under_its_key_runs_once(api, agent):
    message = rpc("tools/call", name="append_memory", arguments={"agent_name": "scout", "path": "a.md", "content": "x"})
    assert api.post("/mcp", message, key="k").ok() == api.post("/mcp", message, key="k").ok()
    assert agent.memory().read("a.md") == b"x\n"


@pytest.mark.local_only
def test_an_error_says_what_to_do(tools, agent):
    agent.memory().save({"a.md": "same same", "image.png": b"\xff\0"}, base=None)
    for tool, arguments, advice in [
        ("read_memory", {"path": "b.md"}, "list_memory gives the paths"),
        ("delete_memory", {"path": "b.md"}, "list_memory gives the paths"),
        ("read_memory", {"file": "a.md"}, "read_memory takes: agent_name, memory_id, path"),
        ("list_memory", {"memory_id": "other"}, "It has: default"),
        ("append_memory", {"path": "image.png", "content": "x"}, "is not text"),
        ("edit_memory", {"path": "a.md", "old_text": "other", "new_text": ""}, "Copy it exactly"),
        ("edit_memory", {"path": "a.md", "old_text": "same", "new_text": ""}, "set replace_all"),
        ("write_memory", {"path": "../a.md", "content": "x"}, "inside the folder"),
        ("write_memory", {"path": "big.md", "content": "x" * 11_000}, "max-file-size"),
    ]:
        assert advice in tools.error(tool, **arguments)
    assert len(agent.memory().log()) == 1


@pytest.mark.local_only
def test_a_long_file_is_read_in_parts_and_a_skipped_one_is_an_error(tools, agent):
    settings = {"max-file-size": 200_000, "max-patch-size": 200_000, "allowed-extensions": [".md"]}
    agent.apply(workflow(settings), profile="gh-aw")
    tools.ok("write_memory", path="long.md", content="a " * (MAX_READ_CHARACTERS // 2) + "end")
    offset = tools.ok("read_memory", path="long.md")["next_offset"]
    assert tools.ok("read_memory", path="long.md", offset=offset)["content"] == "end"
    assert "Nothing was saved" in tools.error("write_memory", path="a.txt", content="x")


@pytest.mark.local_only
def test_a_tool_has_the_roles_of_its_route(api, tools, agent):
    api.agent("other")
    viewer, stranger = Tools(api.as_role("viewer", agent="scout")), Tools(api.as_role("user"))
    assert all(tool.annotations.read_only_hint for tool in viewer.listed().values())
    assert viewer.ok("list_memory")["files"] == []
    assert '"status": 403' in viewer.error("write_memory", path="a.md", content="x")
    assert '"status": 404' in stranger.error("list_memory", agent_name="scout")
    assert '"status": 404' in tools.error("list_memory", agent_name="other")
    assert '"status": 404' in tools.error("list_memory", agent_name="scout/memories/default")
    assert "name the agent" in Tools(api).error("list_memory")


def test_a_write_says_which_unread_lines_it_replaced_and_they_can_be_read_back(tools):
    assert tools.ok("write_memory", path="a.md", content="one\ntwo\n")["replaced"] is None
    assert tools.ok("write_memory", path="a.md", content="one\ntwo\nthree\n")["replaced"] is None

    blind = tools.ok("write_memory", path="a.md", content="two\nfour\n")

    assert (blind["replaced"]["line_count"], blind["replaced"]["excerpt"]) == (2, "one\nthree")
    assert f"read_memory with commit {blind['replaced']['commit']}" in blind["warnings"][0]
    assert tools.ok("read_memory", path="a.md", commit=blind["replaced"]["commit"])["content"] == "one\ntwo\nthree\n"
    informed = tools.ok("write_memory", path="a.md", content="five\n", base_commit=blind["commit"])
    assert (informed["replaced"], informed["warnings"]) == (None, [])
