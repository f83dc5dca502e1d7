"""Sessions with no server, across processes."""

import json
import subprocess
import sys

import pytest

from agentkeep import connect
from tests.support.conversations import numbered


def test_a_session_outlives_each_command(embedded, tmp_path):
    embedded.environ["AGENTKEEP_AGENT"] = "scout"
    lines = "".join(f"{json.dumps(message)}\n" for message in numbered(0, 30))
    embedded("agent", "create", "scout")
    session = embedded("session", "create", "--context-limit", "200").stdout.strip()
    assert "line 31" in embedded("session", "append", session, stdin=lines + "{oops", exits=2).stderr
    assert "Appended 30 messages" in embedded("session", "append", session, stdin=lines).stdout
    assert embedded("session", "context", session).stdout.startswith("[Automatic digest of")
    embedded("agent", "reset", "scout")
    assert "0 of 200 tokens" in embedded("session", "list").stdout
    embedded("session", "export", session, "log.jsonl")
    assert (tmp_path / "log.jsonl").read_text() == embedded("session", "export", session).stdout == lines
    assert embedded.json("session", "log", session, "--last", "2") == {"messages": numbered(28, 30)}


@pytest.mark.slow
def test_processes_that_share_a_home_lose_none_of_each_others_appends(tmp_path):
    appender = """
import sys, agentkeep
with agentkeep.connect(home=sys.argv[1]) as keep:
    session = keep.agent("scout").sessions.open("shared", context_limit=300)
    print(flush=True)
    sys.stdin.read()
    for n in range(40):
        session.append([{"writer": sys.argv[2], "n": n}])
"""
    with connect(home=tmp_path) as keep:
        keep.create_agent("scout")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        writers = [subprocess.Popen([sys.executable, "-c", appender, tmp_path, name], **pipes) for name in "abc"]
        for writer in writers:
            with writer.stdout:
                writer.stdout.readline()
        for writer in writers:
            writer.stdin.close()
        assert [writer.wait(120) for writer in writers] == [0, 0, 0]
        log = list(keep.agent("scout").sessions["shared"].messages())
    assert [[each["n"] for each in log if each["writer"] == name] for name in "abc"] == [list(range(40))] * 3
