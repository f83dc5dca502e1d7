"""Each layer, by command. A tour takes `run`, which gives a command's `--json` value, a repository and a folder."""

import json

from tests.support.folders import texts, write
from tests.support.memories import workflow


def memory(run, repo, folder):
    write(folder, {"flow.md": workflow({"max-file-size": 20})})
    run("compile", "flow.md")
    run("run", "flow.md", "--repo", repo.url, "--", "sh", "-c", 'echo one > "$AGENTKEEP_MEMORY_DIR/a.md"')
    assert repo.files("memory/default") == {"memory/default/a.md": b"one\n"}

    run("memory", "checkout", "mount")
    write(folder, {"mount/b.md": "two\n"})
    run("check", "mount")
    run("memory", "save", "mount", "-m", "Add b")
    write(folder, {"mount/long.md": "x" * 21})
    assert run("memory", "save", "mount", exits=65)["memories"][0]["violations"][0]["rule"] == "max-file-size"
    [held] = run("memory", "held", "list")["held"]
    run("memory", "held", "show", held["id"])
    write(folder, {"flow.md": workflow({"max-file-size": 21})})
    run("agent", "apply", "flow.md")
    run("memory", "held", "retry")

    added = run("memory", "log")["commits"][1]
    assert added["message"].startswith("Add b")
    assert "+two" in run("memory", "diff", added["id"])["diff"]
    assert run("memory", "search", "two")["matches"][0]["path"] == "b.md"
    run("memory", "revert", added["id"])
    run("memory", "show")
    run("memory", "push")
    run("memory", "status")
    assert repo.files("memory/default").keys() == {"memory/default/a.md", "memory/default/long.md"}


def workspace(run, repo, folder):
    files = {"template.yaml": "data_paths:\n  - data/\n", "a.md": "one\n", "data/rows.csv": "1,2\n"}
    run("agent", "create")
    first = run("workspace", "save", write(folder / "home", files))["snapshot"]
    run("data", "export", "data.tar")
    run("workspace", "save", write(folder / "home", {"a.md": "two\n", "data/rows.csv": "3,4\n"}))
    run("workspace", "diff")
    run("data", "import", "data.tar")

    run("workspace", "restore", "latest")
    run("workspace", "restore", "first", "--snapshot", first)
    assert (texts(folder / "first"), texts(folder / "latest")) == (files, files | {"a.md": "two\n"})
    assert run("workspace", "policy", "--keep", "2")["snapshots_kept"] == 2
    for verb in ("list", "files", "clean", "verify"):
        run("workspace", verb)


def git_sync(run, repo, folder):
    run("agent", "create")
    run("workspace", "save", write(folder / "home", {"plan.md": "Base.\n"}))
    branch = run("git", "connect", repo.url, "--no-auto-sync")["branch"]
    assert run("git", "sync", "-m", "Plan")["commit"] == repo.head(branch)
    repo.commit("main", {"skill.md": "From a person.\n"})
    assert run("git", "pull")["pulled"] == ["skill.md"]

    repo.commit(branch, {"plan.md": "Theirs.\n"})
    run("workspace", "save", write(folder / "home", {"plan.md": "Ours.\n"}))
    assert run("git", "sync", exits=65)["code"] == "sync_conflict"
    run("git", "status", exits=1)
    run("git", "resolve", "ours", "--conflict", run("git", "conflict")["id"])
    assert repo.files(branch)["plan.md"] == b"Ours.\n"
    assert run("git", "set", "--interval", "1h")["interval_seconds"] == 3600
    run("git", "log")
    run("git", "disconnect")


def conversations(run, repo, folder):
    messages = [{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "Hi."}]
    run("agent", "create")
    run("session", "create", "talk", "--title", "A talk")
    run("session", "append", "talk", stdin=json.dumps(messages))
    assert run("session", "context", "talk")["messages"] == messages
    run("session", "reset", "talk")
    assert run("session", "log", "talk")["messages"] == messages
    run("session", "export", "talk", "talk.jsonl")
    assert [json.loads(line) for line in (folder / "talk.jsonl").read_text().splitlines()] == messages
    run("session", "list")
    run("session", "delete", "talk")
    run("session", "show", "talk", exits=2)


def administration(run, repo, folder):
    name = run("agent", "create", "--idle", "1d")["name"]
    run("schedule", "create", "yearly", "--cron", "@yearly", "--timezone", "Europe/Oslo", "--input", "[1]")
    assert run("schedule", "list")["schedules"][0]["input"] == [1]
    run("schedule", "runs")
    run("schedule", "delete", "yearly")

    made = run("token", "create", "--role", "agent", "--agent", name, "--name", "runner", "--expires-in", "1h")
    assert run("agent", "show", AGENTKEEP_TOKEN=made["token"])["idle_seconds"] == 86_400
    assert run("agent", "delete", exits=2, AGENTKEEP_TOKEN=made["token"])["code"] == "forbidden"
    run("token", "list")
    run("token", "revoke", made["id"])
    assert run("agent", "show", exits=2, AGENTKEEP_TOKEN=made["token"])["status"] == 401

    run("credential", "show")
    for verb in ("list", "suspend", "resume", "delete"):
        run("agent", verb)
