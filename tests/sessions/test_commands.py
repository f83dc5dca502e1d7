"""`agentkeep session`, with no server."""

import json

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
    assert (tmp_path / "log.jsonl").read_text() == lines
    assert embedded.json("session", "log", session, "--last", "2") == {"messages": numbered(28, 30)}
