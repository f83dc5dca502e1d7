"""Small texts that cost a naive reader without end: YAML's aliases, and patterns that backtrack."""

import pytest

from tests.support.memories import wire, workflow

ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(60))
MERGES = "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}, *a{n}]}}\n" for n in range(60))
NEARLY = "a" * 200
STARS = ["*a" * 60 + "b", "**/" * 60 + "b", "**/a/" * 30 + "b", "?*" * 100 + "b", "[a]*" * 100 + "b"]
OPENINGS = [
    *("a", " ", "\n", "\\", "\\u", "\u200b", "eyJ", "eyJaaaaaaaaaaaaaaaa.", "://a:", "a:a@", "sk-", "ghp_", "AKIA"),
    *("-----BEGIN " + "PRIVATE KEY-----\n", "-----BEGIN ", "aws_secret_access_key ", "Private-Lines: 1\n"),
    *("\x1b[", "\x1b]a", "\\u001b", "://a:@#"),
]


@pytest.mark.parametrize(
    "frontmatter",
    [
        ALIASES,
        MERGES,
        "a: &a [*a]\n",
        "a: " + "[" * 100_000 + "\n",
        "a: " + "{a: " * 50_000 + "\n",
        "- " * 100_000 + "\n",
        "a: [" + "1," * 120_000 + "]\n",
        "a: 1\n" * 300_000,
        "tools:\n  repo-memory:\n    max-file-size: " + "9" * 100_000 + "\n",
        "tools:\n  repo-memory:\n    file-glob: ['" + "{a,b}" * 60 + "']\n",
    ],
    ids=["aliases", "merges", "cycle", "lists", "maps", "blocks", "wide", "long", "number", "braces"],
)
def test_a_workflow_that_would_cost_too_much_is_refused(agent, frontmatter):
    reply = agent.put("/workflow", f"---\n{frontmatter}---\n".encode())
    assert 400 <= reply.status < 500, reply.body[:300]
    assert len(reply.body) < 4000


def test_globs_that_nearly_match_are_decided(agent):
    agent.put("/workflow", workflow({"file-glob": STARS})).ok()
    paths = [NEARLY, "a/" * 60 + NEARLY]
    reply = agent.post("/memories/default/commits", {"base": None, "files": wire(dict.fromkeys(paths, "a"))})
    assert {each["path"] for each in reply.refused(422)["violations"] if each["rule"] == "file-glob"} == set(paths)


def test_ignore_patterns_that_nearly_match_are_decided(agent, repo):
    paths = [NEARLY, "a/" * 60 + NEARLY]
    agent.put("/files", "\n".join(STARS).encode(), path=".gitignore").ok()
    for path in paths:
        agent.put("/files", b"a", path=path).ok()
    agent.put("/git", {"repo": repo.url, "auto_sync": False}).ok()
    assert set(paths) <= set(agent.post("/git/sync").ok()["committed"])


@pytest.mark.slow
@pytest.mark.parametrize("path", ["a.md", "a.json"])
def test_the_scan_for_secrets_takes_a_file_that_starts_one_everywhere(agent, path):
    agent.put("/workflow", workflow({"max-file-size": 2**20, "max-patch-size": 2**20}), profile="gh-aw").ok()
    for opening in OPENINGS:
        files = wire({path: opening * (500_000 // len(opening.encode()))})
        reply = agent.post("/memories/default/commits", {"base": None, "files": files}, dry_run="true")
        assert reply.status in (200, 422), (opening, reply.body[:300])


@pytest.mark.slow
@pytest.mark.parametrize("opening", ['\\"', '"', '" ', "a", "aA", "a/" * 99 + " ", "# ", "#\t", "\n", "\ufdfa", "缓"])
def test_recall_takes_files_messages_and_queries_that_start_a_pattern_everywhere(agent, opening):
    text = '{"' + opening * (500_000 // len(opening.encode())) + "}"
    for path in ("a.md", "a.json"):
        agent.put("/files", text.encode(), path=path).ok()
    agent.post("/chat/messages", {"messages": [{"role": "user", "content": text, text[:100_000]: "a"}]}).ok()
    for query in (text[:2000], "a_" * 1000):
        assert agent.get("/recall", q=query, group="true").ok()["complete"]


@pytest.mark.slow
def test_recall_takes_a_file_of_nothing_but_headings_under_a_long_path(agent):
    text = "".join(f"{'#' * level} {'word ' * 40}\n" for level in range(1, 6)) + "###### a\nb\n" * 180_000 + "walrus\n"
    agent.put("/files", text.encode(), path=("folder " * 30 + "a/") * 15 + "a.md").ok()
    assert agent.get("/recall", q="walrus").ok()["hits"][0]["text"].endswith("walrus")


@pytest.mark.slow
def test_recall_takes_the_deepest_message_that_a_log_does(agent):
    def append(depth):
        body = '{"messages": [{"content": ' + "[" * depth + '"walrus"' + "]" * depth + "}]}"
        return agent.post("/chat/messages", body.encode(), headers={"Content-Type": "application/json"}).status

    taken = [append(depth) for depth in (10, 60, 190, 500, 900, 960, 5000)].count(200)
    assert len(agent.get("/recall", q="walrus").ok()["hits"]) == taken > 0
