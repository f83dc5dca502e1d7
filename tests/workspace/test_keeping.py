import json
import signal

import pytest

from agentkeep import connect
from agentkeep.errors import Conflict, Unavailable
from tests.support.folders import texts, write
from tests.support.work import eventually

local_only = pytest.mark.local_only


@pytest.fixture
def keeper(workspace, here, told):
    workspace.save(write(here, {f"n/{number}": str(number) for number in range(8)} | {"a": "1\n2\n3\n4\n"}))
    started = workspace.keeper(here, report=told.append)
    started.start()
    return started


def names(workspace):
    return [entry["path"] for entry in workspace.entries()]


def test_a_kept_folder_follows_both_ways_with_an_agents_token(api, service, workspace, here, tmp_path):
    workspace.write("first", b"1")
    agent = connect(service.url, api.as_role("agent", agent="scout").token, home=tmp_path / "agent")
    with agent, agent.agent("scout").workspace.keeping(here, interval=0.05):
        assert texts(here) == {"first": "1"}
        write(here, {"mine": "2"})
        eventually(lambda: "mine" in names(workspace))
        workspace.write("theirs", b"3")
        workspace.delete("first")
        eventually(lambda: (here / "theirs").exists() and not (here / "first").exists())
    assert names(workspace) == ["mine", "theirs"]


@local_only
def test_the_folder_is_saved_at_the_end_even_after_a_failure(workspace, here):
    def fail():
        with workspace.keeping(here / "new", interval=3600):
            write(here / "new", {"last": "words"})
            raise SystemExit(143)

    with pytest.raises(SystemExit):
        fail()
    assert workspace.read("last") == b"words"


@local_only
def test_a_step_merges_and_then_nothing_echoes(workspace, here, keeper, told):
    workspace.write("a", b"one\n2\n3\n4\n")
    write(here, {"a": "1\n2\n3\nfour\n"})
    snapshot = keeper.step().snapshot
    assert (texts(here)["a"], len(told)) == ("one\n2\n3\nfour\n", 1)
    assert keeper.step().snapshot == snapshot


@local_only
def test_an_idle_step_costs_one_request(client, here, keeper, monkeypatch):
    write(here, {"b": "1"})
    keeper.step()
    send, sent = client.transport.send, []
    monkeypatch.setattr(client.transport, "send", lambda *given, **more: sent.append(given[0]) or send(*given, **more))
    keeper.step()
    assert sent == ["GET"]


@local_only
def test_a_mass_delete_is_held_back_while_other_work_is_saved(workspace, here, keeper, told):
    write(here, dict.fromkeys(f"n/{number}" for number in range(8)) | {"new": "1"})
    for _ in range(2):
        keeper.step()
    assert (len(workspace.entries("n")), workspace.read("new"), len(told)) == (8, b"1", 1)
    assert "--allow-mass-delete" in told[0]
    assert len(workspace.save(here, allow_mass_delete=True).deleted) == 8


@local_only
def test_a_new_containers_default_file_gives_way_and_is_kept_once(workspace, tmp_path, told):
    workspace.write(".bashrc", b"customised")
    for container in ("first", "second"):
        with workspace.keeping(write(tmp_path / container, {".bashrc": "default"}), report=told.append):
            assert texts(tmp_path / container)[".bashrc"] == "customised"
    assert sorted(workspace.read(name) for name in names(workspace)) == [b"customised", b"default"]
    assert len(told) == 1


@local_only
def test_work_that_a_crash_left_unsaved_is_saved_by_the_next_run(workspace, here, keeper):
    with workspace.keeping(write(here, {"a": "unsaved"})):
        pass
    assert workspace.read("a") == b"unsaved"


@local_only
def test_an_outage_is_reported_once_and_waited_out(client, workspace, here, told, monkeypatch):
    attempts = []

    def down(*_, **__):
        attempts.append(1)
        raise Unavailable("The service is down.")

    with workspace.keeping(here, report=told.append, interval=0.02):
        with monkeypatch.context() as patched:
            patched.setattr(client.transport, "send", down)
            eventually(lambda: len(attempts) > 2)
            write(here, {"a": "1"})
        eventually(lambda: names(workspace))
    assert told == ["The workspace is not being saved; trying again. The service is down."]


@local_only
def test_a_kept_folder_does_not_fill_a_new_agent_of_the_same_name(client, workspace, keeper):
    client.agent("scout").delete()
    client.create_agent("scout")
    with pytest.raises(Conflict, match="another now has its name"):
        keeper.step()


@local_only
def test_watch_saves_once_more_on_sigterm(command, workspace, here):
    with command.started("workspace", "watch", here, "--agent", "scout", "--interval", "3600", "--json") as process:
        assert "Watching" in process.stderr.readline()
        write(here, {"a": "1"})
        process.send_signal(signal.SIGTERM)
        printed, _ = process.communicate(timeout=60)
    assert (process.returncode, json.loads(printed)["saved"]["added"], workspace.read("a")) == (0, ["a"], b"1")


@pytest.mark.slow
def test_the_commands_work_with_no_service_running(embedded, here, there):
    def run(*arguments, **options):
        return embedded("workspace", *arguments, "--agent", "new", **options)

    assert "Saved snapshot 1: 2 added" in run("save", write(here, {"a": "1", "odd\x1b\udcff": "1"})).stdout
    assert run("save", write(here, {"a": None, "odd\x1b\udcff": None}), exits=65).stderr.count("--allow-mass-delete")
    refused = run("restore", write(there, {"a": "mine"}), exits=65)
    assert "Left as it is (it has changes that are not saved): a" in refused.stderr
    assert "odd\\x1b" in run("diff").stdout
    assert "Every hash matches: 1 snapshot" in run("verify").stdout


@local_only
def test_a_later_save_leaves_out_the_mounts_of_a_run(command, client, workspace, host, here):
    client.agent("scout").change(repo=host.create().url)
    script = 'echo remembered > "$AGENTKEEP_MEMORY_DIR/memory.md"; echo worked > here/work; exit 3'
    command("run", "--agent", "scout", "--mount-root", here, "--workspace", here, "--", "sh", "-c", script, exits=3)
    saved = workspace.save(here)
    assert (saved.changed, saved.excluded, names(workspace)) == (False, ["repo-memory-default"], ["work"])
