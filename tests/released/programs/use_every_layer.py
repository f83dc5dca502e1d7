"""A program written against 0.1.0. Its arguments are a repository's URL, and the folder of the package to expect."""

import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import agentkeep
from agentkeep import errors


@contextmanager
def raising(kind, code):
    try:
        yield
    except kind as error:
        if error.code != code:
            raise
    else:
        raise AssertionError(f"{code} was not raised")


def use_memory(agent):
    flow = b"---\ntools:\n  repo-memory: {max-file-size: 200}\n---\n"
    assert agent.apply(flow, filename="flow.md")["memories"] == agent.info()["memories"]
    memory = agent.memory()
    first = memory.save({"notes.md": "One.\n", "raw.bin": b"\xff\x00"}, base=memory.checkout()["commit"], wait=True)
    assert first["pushed"]
    assert memory.checkout()["files"] == {"notes.md": b"One.\n", "raw.bin": b"\xff\x00"}

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda row: memory.save({"log.jsonl": f"{row}\n"}, base=first["commit"]), range(4)))
    assert sorted(memory.read("log.jsonl").split()) == [b"0", b"1", b"2", b"3"]
    overwritten = memory.save({"notes.md": "Two.\n"}, base=None)
    assert memory.read("notes.md") == b"Two.\n"
    with raising(errors.Conflict, "stale_base"):
        memory.save({"notes.md": "Three.\n"}, base=first["commit"], if_unchanged=True)
    with raising(errors.RulesBroken, "rules_broken"):
        memory.save({"long.md": "x" * 201}, base=None)
    assert "+Two." in memory.diff()["diff"]
    memory.revert(overwritten["commit"])
    assert [match["path"] for match in memory.search("One.")["matches"]] == ["notes.md"]

    agent.held.put(
        "for-later", {"later.md": "Held.\n"}, memory="default", base=first["commit"], reason="It had to wait."
    )
    assert agent.held.get("for-later")["files"] == {"later.md": b"Held.\n"}
    assert agent.held.retry("for-later", wait=True)["pushed"]
    assert agent.held.list() == []
    assert (memory.status()["state"], memory.status()["file_count"], len(memory.log())) == ("pushed", 4, 8)


def use_workspace(agent):
    workspace, large = agent.workspace, b"".join(b"%d\n" % number for number in range(200_000))
    Path("home/data").mkdir(parents=True)
    Path("home/data/large.txt").write_bytes(large)
    Path("home/plan.md").write_text("Plan.\n")
    Path("home/.gitignore").write_text("data/\n")
    assert len(workspace.save("home").added) == 3
    assert agent.data.export("data.tar")["file_count"] == 1
    workspace.delete("data/large.txt")
    agent.data.import_("data.tar")
    workspace.write("written.md", b"By the service.\n")

    with workspace.keeping("elsewhere"):
        assert Path("elsewhere/data/large.txt").read_bytes() == large
        assert Path("elsewhere/written.md").read_text() == "By the service.\n"
        Path("elsewhere/plan.md").write_text("A better plan.\n")
    assert workspace.read("plan.md") == b"A better plan.\n"
    workspace.clean()
    assert workspace.verify().damaged == {}


def use_git_sync(agent, repo):
    agent.git.connect(repo, branch="work", auto_sync=False)
    synced = agent.git.sync("Share the plan")
    assert synced["pushed"]
    assert "README.md" in agent.workspace.restore("elsewhere").written
    assert (agent.git.status()["state"], agent.git.log()[0]["id"]) == ("green", synced["commit"])


def use_conversations(agent):
    messages = [{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "Long. " * 20_000}]
    session = agent.sessions.open("talk")
    assert session.append(messages, key="once") == session.append(messages, key="once")
    assert list(agent.sessions.open("talk").messages()) == messages
    assert session.pop() == messages[1]
    assert session.context()["messages"] == session.history() == messages[:1]
    assert len(session.export().splitlines()) == 2
    agent.chat.append([{"text": "Hi."}], thread="ada")
    assert agent.chat.context(thread="ada") == [{"text": "Hi."}]


def use_schedules(agent):
    made = agent.schedules.create("yearly", "@yearly", timezone="Europe/Oslo", input=[1])
    assert (agent.schedules.list(), list(agent.schedules.runs())) == ([made], [])
    agent.schedules.delete("yearly")
    assert agent.schedules.list() == []


def use_tokens(client):
    made = client.tokens.create("viewer", "reader", agent="scout")
    with agentkeep.connect(token=made["token"]) as viewer:
        assert [each["name"] for each in viewer.agents()] == ["scout"]
        with raising(errors.Forbidden, "forbidden"):
            viewer.agent("scout").memory().save({"a.md": "A"}, base=None)
        client.tokens.revoke(made["id"])
        with raising(errors.Unauthorized, "unauthorized"):
            viewer.whoami()


if __name__ == "__main__":
    repo, package = sys.argv[1:]
    assert Path(agentkeep.__file__).is_relative_to(package), agentkeep.__file__
    with agentkeep.connect() as client:
        agent = client.agent("scout")
        agent.ensure(repo=repo)
        use_memory(agent)
        use_workspace(agent)
        use_git_sync(agent, repo)
        use_conversations(agent)
        use_schedules(agent)
        use_tokens(client)
