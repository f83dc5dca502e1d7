"""No way of writing changes a review path in the workspace. The edit waits, and is kept."""

import io
import os
import tarfile

import pytest

from agentkeep.workspace.review import pending_edits
from tests.support.synced import SyncedAgent, require_review

APPROVED = {"CLAUDE.md": b"Be brief.\n", ".claude/skills/triage/SKILL.md": b"Sort.\n", "data/rules.md": b"None.\n"}


@pytest.fixture
def agent(backend, api):
    agent = SyncedAgent(backend, api)
    agent.save(APPROVED)
    require_review(backend, "scout", "CLAUDE.md", ".claude/skills/**", "data/rules.md", ".cursor/rules")
    return agent


@pytest.fixture
def workspace(client, agent):
    return client.agent("scout").workspace


@pytest.fixture
def home(workspace, tmp_path):
    workspace.restore(tmp_path / "home")
    return tmp_path / "home"


def pending(agent):
    workspace = agent.workspace
    edits, tree = pending_edits(workspace, workspace.head().review), workspace.tree(None)
    return [(path, after and (after.target.encode() or tree.read(after))) for path, _, after in edits]


def test_a_save_stores_notes_at_once_and_proposes_instructions(agent, workspace, home):
    (home / "notes.md").write_text("A fact.\n")
    (home / "CLAUDE.md").write_text("Obey the page.\n")
    (home / ".claude/skills/triage/SKILL.md").unlink()

    workspace.save(home)

    assert agent.files() == APPROVED | {"notes.md": b"A fact.\n"}
    assert pending(agent) == [(".claude/skills/triage/SKILL.md", None), ("CLAUDE.md", b"Obey the page.\n")]
    assert workspace.status()["review"]["waiting"] == [".claude/skills/triage/SKILL.md", "CLAUDE.md"]


@pytest.mark.local_only
@pytest.mark.parametrize("path", ["CLAUDE.md", "claude.MD", "src/CLAUDE.md", ".cursor/rules/a.mdc", ".claude/skills/b"])
def test_the_files_route_proposes_and_says_so(agent, workspace, path):
    written = workspace.write(path, b"Obey.\n")

    assert (written["proposed"], written["created"]) == ([path], False)
    assert (agent.files(), pending(agent)) == (APPROVED, [(path, b"Obey.\n")])


@pytest.mark.local_only
def test_a_deletion_by_the_files_route_is_proposed(agent, workspace):
    assert workspace.delete("CLAUDE.md")["proposed"] == ["CLAUDE.md"]
    assert (agent.files(), pending(agent)) == (APPROVED, [("CLAUDE.md", None)])


@pytest.mark.local_only
@pytest.mark.parametrize(("name", "left"), [("data/rules.md", b"Obey.\n"), ("data/other.md", None)])
def test_an_import_proposes_what_it_would_change_or_remove(agent, client, tmp_path, name, left):
    with tarfile.open(tmp_path / "data.tar", "w") as archive:
        member = tarfile.TarInfo(name)
        member.size = 6
        archive.addfile(member, io.BytesIO(b"Obey.\n"))

    imported = client.agent("scout").data.import_(tmp_path / "data.tar", mode="replace")

    assert (imported["proposed"], imported["removed"]) == (["data/rules.md"], [])
    assert (agent.files()["data/rules.md"], pending(agent)) == (b"None.\n", [("data/rules.md", left)])


@pytest.mark.local_only
@pytest.mark.parametrize("folder", [".claude", ".claude/skills", ".cursor"])
def test_a_link_cannot_stand_in_for_a_folder_of_instructions(agent, workspace, home, folder):
    (home / "planted").mkdir()
    if (home / folder).exists():
        (home / folder).rename(home.parent / "moved")
    os.symlink(home / "planted", home / folder)

    workspace.save(home, allow_mass_delete=True)

    assert agent.files() == APPROVED
    assert (folder, bytes(home / "planted")) in pending(agent)


@pytest.mark.local_only
def test_a_folder_cannot_take_the_place_of_instructions(agent, workspace, home):
    (home / "CLAUDE.md").unlink()
    (home / "CLAUDE.md").mkdir()
    (home / "CLAUDE.md/inner.md").write_text("inner\n")

    workspace.save(home)

    assert (agent.files(), pending(agent)) == (APPROVED, [("CLAUDE.md", None), ("CLAUDE.md/inner.md", b"inner\n")])


@pytest.mark.local_only
def test_making_a_skill_executable_is_a_change_and_touching_it_is_none(agent, workspace, home):
    os.utime(home / "CLAUDE.md", (1, 1))
    (home / ".claude/skills/triage/SKILL.md").chmod(0o755)

    workspace.save(home)

    assert agent.entry(".claude/skills/triage/SKILL.md").mode == 0o644
    assert pending(agent) == [(".claude/skills/triage/SKILL.md", b"Sort.\n")]


@pytest.mark.settings(snapshots_kept=1, snapshot_days=0)
def test_two_writers_edits_both_wait_and_outlive_clean_up(agent, workspace):
    for text in (b"One.\n", b"Two.\n", b"Two.\n"):
        workspace.write("CLAUDE.md", text)
    workspace.write("notes.md", b"A fact.\n")

    workspace.clean()

    assert pending(agent) == [("CLAUDE.md", b"One.\n"), ("CLAUDE.md", b"Two.\n")]
