import base64
import json
import os
import sys

import pytest

from tests.support.texts import github_token

local_only = pytest.mark.local_only
DECISIONS = "# Decisions\n\n## Logging\n\nWe log as JSON.\n\n## Storage\n\nWe decided to cache responses in Redis.\n"


def said(*texts):
    return [{"role": "user", "content": text} for text in texts]


def places(agent, query, **options):
    found = agent.recall(query, **options)
    assert found["complete"]
    return [(hit["path"] or hit["session"] or hit["thread"], hit["line"] or hit["index"]) for hit in found["hits"]]


def test_a_question_in_plain_words_finds_each_kind_of_source_at_its_place(scout, remember):
    remember({"decisions.md": DECISIONS})
    scout.workspace.write("docs/plan.txt", b"\n\nCaches expire hourly.\n")
    scout.sessions.open("monday").append(said("Hello.", "Is it cached?"))
    scout.chat.append(said("No caching here."), thread="ada")

    hits = scout.recall("what did we decide about caching?")["hits"]

    first = {"source": "memory", "memory": "default", "path": "decisions.md", "line": 7}
    assert (first | {"text": "## Storage\n\nWe decided to cache responses in Redis."}).items() <= hits[0].items()
    assert [hit["score"] for hit in hits] == sorted((hit["score"] for hit in hits), reverse=True)
    assert set(places(scout, "cache")) == {("decisions.md", 7), ("docs/plan.txt", 3), ("monday", 1), ("ada", 0)}
    assert places(scout, "cache", sources=["chat", "workspace"], path="docs/") == [("docs/plan.txt", 3)]


def test_it_finds_the_last_write_and_nothing_that_was_replaced_or_deleted(scout, remember):
    remember({"a.md": "walrus\n", "b.md": "walrus\n"})
    for path in ("c.md", "d.md"):
        scout.workspace.write(path, b"walrus\n")
    session = scout.sessions.open("s")
    session.append(said("walrus"))
    scout.chat.append(said("walrus"), thread="t")
    assert len(places(scout, "walrus")) == 6

    remember({"a.md": "otter\n", "b.md": None})
    scout.workspace.write("c.md", b"otter\n")
    scout.workspace.delete("d.md")
    session.delete()
    scout.sessions.open("s").append(said("otter"))
    scout.chat.delete(thread="t")

    assert places(scout, "walrus") == []
    assert sorted(places(scout, "otter")) == [("a.md", 1), ("c.md", 1), ("s", 0)]


@local_only
def test_a_persons_push_is_found_and_a_host_that_is_down_only_brings_a_warning(scout, remember, repo, host):
    remember({"a.md": "walrus\n"})
    scout.memory().push()
    repo.commit("memory/default", {"memory/default/b.md": "otter\n"})
    assert places(scout, "otter") == [("b.md", 1)]

    host.fail(503)
    found = scout.recall("otter")
    assert (len(found["hits"]), "searched as it was last seen" in found["warnings"][0]) == (1, True)

    host.heal()
    host.require_token("one that the agent lacks")
    found = scout.recall("otter")
    assert (found["hits"], "was not searched" in found["warnings"][0]) == ([], True)


@local_only
def test_a_memory_that_is_moved_or_removed_takes_its_text_along(scout, remember, host):
    remember({"a.md": "walrus\n"})
    assert places(scout, "walrus")
    scout.change(repo=host.create("acme/other").url)
    remember({"b.md": "otter\n"})
    assert (places(scout, "walrus"), places(scout, "otter")) == ([], [("b.md", 1)])

    scout.apply(b"---\ntools:\n  repo-memory: false\n---\n")
    assert places(scout, "otter") == []


@local_only
def test_messages_that_left_working_memory_are_found_and_marked(scout):
    session = scout.sessions.open("s")
    session.append(said("walrus 0"))
    session.reset()
    session.append(said("walrus 1"), summary="It was about animals.")
    session.summarise("It was about animals.", through=2)
    session.append(said("walrus 2", "walrus 3"))
    session.pop()
    session.append(said("walrus 4", "walrus 5"))
    session.pop()

    def statuses():
        return [hit["status"] for hit in sorted(scout.recall("walrus")["hits"], key=lambda hit: hit["index"])]

    assert statuses() == ["cleared", "summarised", None, "cleared", None, "cleared"]
    scout.reset()
    assert statuses() == ["cleared"] * 6


NOTES = {
    "retry.md": "Set retry_count to 5.\n",
    "count.md": "Count the sheep, then retry.\n",
    "café.md": "Le résumé de Zoë, à Łódź.\n",
    "zh.md": "我们决定使用缓存来提高速度。\n",
    "ja.md": "キャッシュは東京のサーバーに置くことにした。\n",
    "runbooks/deploy-guide.md": "Press the button.\n",
    "empty.md": "",
    "windows.txt": "A note\r\nabout Straße\r\n".encode("utf-16"),
    "state.json": json.dumps({"walrus": "señor otter"}),
    "or.md": "To be OR NOT to be.\n",
}


@local_only
def test_names_identifiers_accents_and_unspaced_scripts_are_found(scout, remember):
    remember(NOTES)
    expected = {
        "retry_count": ["retry.md"],
        "deploy-guide.md": ["runbooks/deploy-guide.md"],
        "empty.md": ["empty.md"],
        "RESUME": ["café.md"],
        "re\u0301sume\u0301": ["café.md"],
        "Zoë's": ["café.md"],
        "lodz": ["café.md"],
        "strasse": ["windows.txt"],
        "缓存": ["zh.md"],
        "关于缓存我们决定了什么?": ["zh.md"],
        "東京": ["ja.md"],
        "ｷｬｯｼｭ": ["ja.md"],
        "senor": ["state.json"],
        "walrus": [],  # a JSON key
        "NOT": ["or.md"],
        "to be": ["or.md", "retry.md"],
    }
    assert {query: [path for path, _ in places(scout, query)] for query in expected} == expected
    assert places(scout, "what is retry_count set to?")[0] == ("retry.md", 1)


@local_only
def test_no_character_of_a_query_is_syntax(scout, remember):
    remember({"a.md": "sheep\n"})
    for query in ['"sheep', "sheep*", "-sheep", "^sheep", "text:x sheep", "NEAR(sheep", "x AND sheep", "sheep\0'; --"]:
        assert places(scout, query) == [("a.md", 1)], query
    for query in ["*", '""', " ", "🐑", "\u0301", "%_"]:
        assert places(scout, query) == [], query


@local_only
def test_what_people_wrote_is_indexed_in_every_shape_of_message_and_nothing_else(scout):
    image = {
        "type": "base64",
        "media_type": "image/png",
        "data": "zebra/+" + base64.b64encode(os.urandom(3000)).decode(),
    }
    scout.sessions.open("s").append(
        [
            {"role": "user", "content": [{"type": "image", "source": image}, {"type": "text", "text": "A walrus."}]},
            {"role": "assistant", "content": [{"type": "tool_use", "id": "zebra", "input": {"zebra": "walrus"}}]},
            {"type": "function_call", "call_id": "zebra", "arguments": json.dumps({"zebra": "one\nwalrus"})},
            {"type": "user", "cwd": "/zebra", "message": {"role": "user", "content": "walrus \0 \ud800"}},
        ]
    )
    assert sorted(places(scout, "walrus")) == [("s", index) for index in range(4)]
    assert places(scout, "zebra role content assistant png") == []


@local_only
def test_dependencies_caches_binaries_and_credentials_are_not_indexed(scout, tmp_path):
    indexed = ["notes.md", "content/post.md", "data/rows.csv", ".claude/projects/p/memory/MEMORY.md", "token.md"]
    skipped = [
        "a/node_modules/x/README.md",
        ".venv/x.py",
        ".cache/x",
        ".env",
        ".ssh/config",
        "key.PEM",
        "p/.git/config",
    ]
    for path in [*indexed, *skipped, ".claude/projects/p/transcript.jsonl", "image.png"]:
        (tmp_path / "home" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "home" / path).write_bytes(b"\x89PNG\0\0 walrus" if path == "image.png" else b"walrus\n")
    (tmp_path / "home/token.md").write_text(f"walrus {(token := github_token())}\n")
    scout.workspace.save(tmp_path / "home")

    found = scout.recall("walrus", limit=100)

    assert sorted(hit["path"] for hit in found["hits"]) == sorted(indexed)
    assert token not in json.dumps(found)


@local_only
def test_a_long_text_gives_short_passages_a_message_one_hit_and_group_one_for_each_file(scout):
    lines = [f"Line {number} is about a walrus." for number in range(1, 301)]
    scout.workspace.write("long.txt", "\n".join(lines).encode())
    scout.sessions.open("s").append(said(" ".join(lines), "walrus"))

    hits = scout.recall("walrus", limit=100)["hits"]

    assert max(len(hit["text"]) for hit in hits) <= 1000
    in_file = sorted((hit["line"], hit["text"]) for hit in hits if hit["path"])
    assert "\n".join(text for _, text in in_file).split("\n") == lines
    assert all(text.startswith(f"Line {line} ") for line, text in in_file)
    assert sorted(hit["index"] for hit in hits if hit["session"]) == [0, 1]
    assert sorted(name for name, _ in places(scout, "walrus", group=True)) == ["long.txt", "s"]


@local_only
def test_the_reply_to_a_matching_question_is_found_too(scout):
    scout.sessions.open("s").append(said("Hi.", "Hello.", "Fine.", "Which database do we use?", "Postgres.", "Thanks."))
    assert places(scout, "the database that we use", limit=2) == [("s", 3), ("s", 4)]


@local_only
def test_a_viewer_finds_only_memories(scout, remember, api):
    remember({"a.md": "walrus\n"})
    scout.workspace.write("b.md", b"walrus\n")
    scout.sessions.open("s").append(said("walrus"))
    assert len(places(scout, "walrus")) == 3
    viewer = api.as_role("viewer", agent="scout").under("scout")

    for asked in ({}, {"sources": "memory,session,workspace"}):
        found = viewer.get("/recall", q="walrus", **asked).ok()
        assert ([hit["path"] for hit in found["hits"]], found["sources"]) == (["a.md"], ["memory"])
    assert viewer.get("/recall", q="walrus", sources="session").ok()["hits"] == []


@local_only
def test_bad_input_is_refused_with_its_cause(scout, api):
    assert "memory, session" in api.under("scout").get("/recall", q="a", sources="notes").refused(400)["detail"]
    api.under("scout").get("/recall", q="a", memory="other").refused(404, "memory_not_found")
    for wrong in ({"q": ""}, {"q": "a" * 2001}, {"q": "a", "limit": 101}):
        api.under("scout").get("/recall", **wrong).refused(400)


@local_only
def test_the_command_needs_only_the_words_inside_a_run(scout, remember, command):
    remember({"decisions.md": DECISIONS})
    shown = command("recall", "what", "about", "caching?", AGENTKEEP_AGENT="scout").stdout
    assert shown.startswith("memory default: decisions.md:7\n  ## Storage\n")


@pytest.mark.slow
@local_only
def test_the_prompt_of_a_run_names_the_command_and_it_works_there(scout, remember, command, tmp_path):
    remember({"decisions.md": DECISIONS})
    script = 'echo "$AGENTKEEP_MEMORY_PROMPT"; "$0" -m agentkeep recall caching'
    run = ["run", "--agent", "scout", "--mount-root", tmp_path / "mounts", "--", "sh", "-c", script, sys.executable]
    shown = command(*run).stdout
    assert ("`agentkeep recall WORDS`" in shown, "decisions.md:7" in shown) == (True, True)


@pytest.mark.slow
@local_only
def test_a_log_is_read_on_from_a_hit(scout, command):
    scout.sessions.open("s").append(said("Hello.", "Walrus?", "Yes.", "Bye."))
    scout.chat.append(said("Hello.", "Walrus?"), thread="t")
    assert sorted(places(scout, "walrus")) == [("s", 1), ("t", 1)]

    log = ["session", "log", "s", "--agent", "scout", "--from", "1"]
    assert command.json(*log, "--limit", "2")["messages"] == said("Walrus?", "Yes.")
    assert list(scout.chat.messages(thread="t", start=1)) == said("Walrus?")
    assert "not both" in command(*log, "--last", "1", exits=2).stderr
