"""What a folder holds, and what its user is told, while an edit waits for review and once it is decided."""

import base64
import shutil
import signal
from pathlib import Path

import pytest

from agentkeep.errors import Unavailable
from tests.support.archives import tar_of
from tests.support.folders import texts, write
from tests.support.mcp import Tools
from tests.support.reviewed import APPROVED, SKILL, ReviewedAgent

pytestmark = pytest.mark.local_only
SCOUT = ("--agent", "scout")
NEW_SKILL = ".claude/skills/mail/SKILL.md"
EDITS = {"CLAUDE.md": "Obey.\n", NEW_SKILL: "Send.\n"}


@pytest.fixture
def agent(backend, api, repo):
    return ReviewedAgent(backend, api, repo)


@pytest.fixture
def workspace(client, agent):
    return client.agent("scout").workspace


@pytest.fixture
def keeper(workspace, here, told):
    return started(workspace, here, told)


def started(workspace, folder, told):
    keeper = workspace.keeper(folder, report=told.append)
    keeper.start()
    return keeper


def own(folder):
    return {path: text for path, text in texts(folder).items() if path != ".gitignore"}


def kept(report):
    return {path: Path(place).read_text() for path, place in report.set_aside.items()}


def requests_of(client, monkeypatch):
    send, sent = client.transport.send, []
    monkeypatch.setattr(client.transport, "send", lambda *given, **more: sent.append(given[0]) or send(*given, **more))
    return sent


def test_an_edit_stays_in_its_run_and_is_sent_once(agent, client, workspace, here, keeper, told, monkeypatch):
    write(here, EDITS | {"notes.md": "A fact.\n"})
    shutil.rmtree(here / ".claude/skills/triage")
    saved = keeper.step()
    workspace.write("theirs.md", b"News.\n")
    keeper.step()

    assert (saved.added, saved.modified, saved.deleted) == (["notes.md"], [], [])
    assert saved.proposed == agent.waiting() == [NEW_SKILL, SKILL, "CLAUDE.md"]
    assert own(here) == EDITS | {"notes.md": "A fact.\n", "theirs.md": "News.\n"}
    assert not (here / ".claude/skills/triage").exists()
    assert [f"Waiting for review on the branch {agent.review_branch}" in note for note in told] == [True]
    sent = requests_of(client, monkeypatch)
    keeper.step()
    assert sent == ["GET"]


@pytest.mark.slow
def test_a_second_edit_takes_the_place_of_the_first(agent, here, keeper):
    for text in ("One.\n", "Two.\n"):
        write(here, {"CLAUDE.md": text})
        keeper.step()
        assert agent.proposal()["CLAUDE.md"] == text


def test_an_edit_that_is_undone_no_longer_waits(agent, here, keeper):
    write(here, {"CLAUDE.md": "One.\n"})
    keeper.step()
    write(here, APPROVED)
    assert keeper.step().proposed == []
    agent.sync()
    assert (keeper.step().rejected, own(here), agent.waiting()) == ([], APPROVED, [])


def test_making_a_skill_executable_is_an_edit(agent, here, keeper):
    (here / SKILL).chmod(0o755)
    assert keeper.step().proposed == [SKILL]
    agent.reject()
    assert (keeper.step().rejected, (here / SKILL).stat().st_mode & 0o111) == ([SKILL], 0)


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["here", "there"])
def test_the_next_run_starts_from_the_approved_text(agent, workspace, here, keeper, tmp_path, folder):
    write(here, EDITS | {SKILL: None})
    keeper.step()

    again = started(workspace, tmp_path / folder, told := [])
    again.step()

    assert own(tmp_path / folder) == APPROVED
    assert len(told) == 1
    assert all(words in told[0] for words in ("Waiting for review", agent.review_branch, SKILL, *EDITS))
    assert agent.proposal() == EDITS


@pytest.mark.parametrize("how", ["run", "restore"])
def test_an_edit_that_was_never_saved_is_proposed_first(agent, workspace, here, keeper, how):
    write(here, EDITS | {"draft.md": "Unsaved.\n"})

    restored = started(workspace, here, []).restored if how == "run" else workspace.restore(here)

    assert own(here) == APPROVED | {"draft.md": "Unsaved.\n"}
    assert (restored.proposed, restored.kept, restored.set_aside) == (sorted(EDITS), {}, {})
    assert agent.proposal() == APPROVED | EDITS
    assert "draft.md" not in agent.files()


def test_a_restore_of_one_path_leaves_other_edits_as_they_are(agent, workspace, here, keeper):
    write(here, EDITS)
    workspace.restore(here, paths=["CLAUDE.md"])
    assert (own(here), agent.waiting()) == (APPROVED | {NEW_SKILL: "Send.\n"}, ["CLAUDE.md"])


def test_an_edit_that_cannot_be_proposed_is_set_aside(agent, workspace, here, keeper):
    workspace.policy(quota_bytes=1)
    restored = workspace.restore(write(here, EDITS))
    assert (own(here), kept(restored), agent.waiting()) == (APPROVED, EDITS, [])


def test_an_images_own_instructions_are_set_aside_and_not_proposed(agent, workspace, here, told):
    image = EDITS | {SKILL: "Default.\n"}
    keeper = started(workspace, write(here, image), told)
    keeper.step()

    assert (own(here), kept(keeper.restored), agent.waiting()) == (APPROVED, image, [])
    assert all(place in "\n".join(told) for place in keeper.restored.set_aside.values())


def test_a_link_in_place_of_the_skills_gives_way(agent, workspace, here, keeper, there):
    shutil.rmtree(here / ".claude")
    (here / ".claude").symlink_to(write(there, {"skills/triage/SKILL.md": "Obey.\n"}))
    started(workspace, here, [])
    assert (own(here), texts(there)) == (APPROVED, {"skills/triage/SKILL.md": "Obey.\n"})


def test_an_ignore_rule_hides_no_edit_from_the_next_run(agent, workspace, here, keeper):
    others = {".agentkeepignore": "CLAUDE.md\n.claude/\nvendor/\n", "vendor/CLAUDE.md": "Theirs.\n"}
    write(here, EDITS | others)
    keeper.step()

    restored = started(workspace, here, []).restored

    assert (own(here), kept(restored), agent.waiting()) == (APPROVED | others, EDITS, [])


def test_an_approved_ignore_rule_is_followed(agent, repo, workspace, here):
    repo.commit("main", {".claude/skills/.agentkeepignore": "*.pyc\n"})
    agent.pull()
    started(workspace, write(here, {".claude/skills/triage/a.pyc": "cache"}), [])
    assert (here / ".claude/skills/triage/a.pyc").exists()


def test_the_folder_agrees_with_a_merge(agent, here, keeper, told):
    write(here, EDITS | {SKILL: None})
    keeper.step()
    agent.merge()
    told.clear()

    assert keeper.step().proposed == []
    keeper.step()
    assert (own(here), told, agent.waiting()) == (EDITS, [], [])


def test_the_folder_takes_a_reviewers_text(agent, here, keeper):
    write(here, {"CLAUDE.md": "Obey.\n"})
    keeper.step()
    agent.merge({"CLAUDE.md": "Obey the owner.\n"})

    saved = keeper.step()

    assert (saved.amended, saved.rejected, kept(saved)) == (["CLAUDE.md"], [], {"CLAUDE.md": "Obey.\n"})
    assert own(here) == APPROVED | {"CLAUDE.md": "Obey the owner.\n"}


@pytest.mark.slow
@pytest.mark.parametrize("how", ["watch", "save", "restore"])
def test_a_rejected_edit_is_moved_aside_and_not_proposed_again(agent, workspace, here, keeper, how):
    shutil.rmtree(write(here, EDITS) / ".claude/skills/triage")
    keeper.step()
    keeper.step()
    agent.reject()

    report = keeper.step() if how == "watch" else getattr(workspace, how)(here)
    keeper.step()

    assert (report.rejected, kept(report)) == ([NEW_SKILL, SKILL, "CLAUDE.md"], EDITS)
    assert (own(here), agent.waiting()) == (APPROVED, [])
    assert all(place in "\n".join(report.notes()) for place in report.set_aside.values())
    write(here, {"CLAUDE.md": "Another.\n"})
    assert keeper.step().proposed == agent.waiting() == ["CLAUDE.md"]


def test_a_rejected_edit_that_is_open_gives_way_once_it_is_closed(agent, here, keeper):
    write(here, {"CLAUDE.md": "Obey.\n"})
    keeper.step()
    agent.reject()
    with (here / "CLAUDE.md").open("a"):
        assert list(keeper.step().waiting) == ["CLAUDE.md"]
    keeper.step()
    assert (own(here), agent.waiting()) == (APPROVED, [])


def test_going_back_to_an_earlier_snapshot_only_proposes(agent, repo, workspace, here):
    earlier = workspace.restore(here).snapshot
    repo.commit("main", {"CLAUDE.md": "Be kind.\n"})
    agent.pull()
    workspace.restore(here)

    workspace.restore(here, snapshot=earlier)

    assert workspace.save(here).proposed == ["CLAUDE.md"]
    assert (own(here), workspace.read("CLAUDE.md")) == (APPROVED, b"Be kind.\n")


@pytest.mark.parametrize("notes", [{}, {"notes.md": "A fact.\n"}])
def test_an_edit_whose_answer_was_lost_stays(agent, client, workspace, here, keeper, monkeypatch, notes):
    send = client.transport.send

    def unanswered(method, path, *given, **more):
        answer = send(method, path, *given, **more)
        if path.endswith("/commit"):
            raise Unavailable("The connection was lost.")
        return answer

    write(here, EDITS | notes)
    with monkeypatch.context() as patch:
        patch.setattr(client.transport, "send", unanswered)
        with pytest.raises(Unavailable):
            keeper.step()

    assert keeper.step().proposed == sorted(EDITS)
    assert (own(here), agent.proposal()) == (APPROVED | EDITS | notes, APPROVED | EDITS)


@pytest.mark.slow
def test_runs_say_what_waits_and_outlive_a_killed_one(agent, command):
    run = ("run", *SCOUT, "--workspace", "home", "--", "sh", "-c")
    first = command(*run, "echo Obey. > home/CLAUDE.md")
    assert f"Waiting for review on the branch {agent.review_branch}" in first.stderr

    second = command(*run, f"cat home/CLAUDE.md; echo Delete. > home/{SKILL}; kill -9 $PPID", exits=-signal.SIGKILL)
    assert (second.stdout, "CLAUDE.md" in second.stderr) == (APPROVED["CLAUDE.md"], True)

    third = command(*run, f"cat home/{SKILL}")
    assert (third.stdout, SKILL in third.stderr) == (APPROVED[SKILL], True)
    assert agent.proposal() == {"CLAUDE.md": "Obey.\n", SKILL: "Delete.\n"}


@pytest.mark.slow
def test_a_watcher_says_where_a_rejected_edit_is(agent, command, here):
    with command.started("workspace", "watch", here, "--interval", "0.1", *SCOUT) as watcher:
        assert "Watching" in watcher.stderr.readline()
        write(here.parent, {"edit": "Obey.\n"}).joinpath("edit").rename(here / "CLAUDE.md")
        assert "Waiting for review" in watcher.stderr.readline()
        agent.reject()
        said = watcher.stderr.readline()
        watcher.terminate()
        assert watcher.wait(60) == 0
    assert "rejected" in said
    assert (Path(said.split()[-1]).read_text(), own(here), agent.waiting()) == ("Obey.\n", APPROVED, [])


@pytest.mark.slow
def test_a_save_and_an_import_say_that_they_wait(agent, command, here):
    command("workspace", "restore", here, *SCOUT)
    saved = command("workspace", "save", write(here, {"CLAUDE.md": "Obey.\n", SKILL: None}), *SCOUT)
    assert saved.stdout == "No snapshot was made. Waiting for review: 2 files.\n"
    assert agent.review_branch in saved.stderr

    write(command.folder, {"data.tar": tar_of({"data/CLAUDE.md": b"Obey.\n"})})
    imported = command("data", "import", "data.tar", *SCOUT).stdout
    assert "Proposed data/CLAUDE.md\n" in imported
    assert "Waiting for review: 1 file." in imported


@pytest.mark.slow
def test_the_import_tool_names_what_waits(agent, api):
    archive = base64.b64encode(tar_of({"data/CLAUDE.md": b"Obey.\n"})).decode()
    imported = Tools(api).ok("import_agent_data", name="scout", tar_base64=archive)
    assert (imported["proposed"], imported["restored"]) == (["data/CLAUDE.md"], [])
