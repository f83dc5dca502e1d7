import os

import pytest

from tests.support.hostedrepo import EXECUTABLE, REGULAR, SUBMODULE, SYMLINK
from tests.support.realgit import run_git
from tests.support.synced import own
from tests.support.work import eventually

README = b"one\ntwo\nthree\nfour\nfive\n"


def test_the_branch_is_cut_from_the_source_and_has_the_readme_and_the_agents_files(agent, repo):
    start = repo.head()
    agent.save({"CLAUDE.md": "Be brief.\n", "skills/triage.md": "Sort by age.\n"})

    synced = agent.sync()

    assert agent.branch == f"agentkeep/scout/{agent.record.id[:8]}"
    expected = {"README.md": README, "CLAUDE.md": b"Be brief.\n", "skills/triage.md": b"Sort by age.\n"}
    assert own(repo.files(agent.branch)) == expected
    assert agent.files() == repo.files(agent.branch)
    assert [commit.parents for commit in repo.log(agent.branch)] == [[start], []]
    assert repo.head() == start
    assert (synced["commit"], synced["pushed"], synced["state"]) == (repo.head(agent.branch), True, "green")
    assert synced["committed"] == [".gitignore", "CLAUDE.md", "skills/triage.md"]
    assert synced["pulled"] == ["README.md"]


def test_a_sync_merges_the_workspace_its_own_branch_and_the_source(agent, repo):
    agent.save({"old.md": "old\n", "folder/last.md": "last\n"})
    agent.sync()
    on_branch = repo.commit(agent.branch, {"review.md": "Looks good.\n", "folder/last.md": None})
    on_main = repo.commit("main", {"README.md": README.replace(b"five", b"5")})
    agent.save({"README.md": README.replace(b"one", b"1"), "old.md": None})

    agent.sync()

    assert own(agent.files()) == {"README.md": b"1\ntwo\nthree\nfour\n5\n", "review.md": b"Looks good.\n"}
    assert agent.entry("folder") is None
    assert agent.files() == repo.files(agent.branch)
    assert {on_branch, on_main} <= {commit.id for commit in repo.log(agent.branch)}


@pytest.mark.local_only
def test_a_sync_with_nothing_new_makes_no_commit_and_no_snapshot(agent, repo):
    first = agent.sync()
    again = agent.sync()
    assert (again["commit"], again["snapshot"], again["committed"]) == (first["commit"], first["snapshot"], [])


def test_a_pull_brings_commits_and_leaves_local_edits_uncommitted(agent, repo):
    agent.sync()
    agent.save({"README.md": README.replace(b"one", b"1"), "draft.md": "draft\n"})
    repo.commit("main", {"README.md": README.replace(b"five", b"5"), "new.md": "new\n"})

    assert agent.pull()["pulled"] == ["README.md", "new.md"]

    assert agent.files()["README.md"] == b"1\ntwo\nthree\nfour\n5\n"
    assert own(repo.files(agent.branch)) == repo.files("main")
    assert agent.status()["uncommitted_paths"] == ["README.md", "draft.md"]
    assert agent.sync()["committed"] == ["README.md", "draft.md"]
    assert agent.files() == repo.files(agent.branch)


@pytest.mark.slow
@pytest.mark.local_only
def test_thousands_of_uncommitted_files_survive_a_pull(agent, repo):
    agent.sync()
    notes = {f"notes/{number}.md": f"{number}\n" for number in range(1500)}
    agent.save(notes)
    repo.commit("main", {"new.md": "new\n"})

    agent.pull()

    status = agent.status()
    assert (status["uncommitted"], len(status["uncommitted_paths"])) == (1500, 100)
    assert set(agent.sync()["committed"]) == notes.keys()


def test_modes_links_submodules_and_odd_names_survive_both_ways(agent, repo):
    latin1, library = "caf\udce9.md", "ab" * 20
    theirs = {"run.sh": (EXECUTABLE, "#!/bin/sh\n"), "docs": (SYMLINK, "README.md"), latin1: "theirs\n"}
    repo.commit("main", {**theirs, "lib": (SUBMODULE, library), ".gitmodules": '[submodule "lib"]\n\tpath = lib\n'})
    agent.save({"go.sh": (EXECUTABLE, "#!/bin/sh\n"), "latest": (SYMLINK, "go.sh"), "na\udcefve.md": "ours\n"})

    assert "caf\ufffde9.md" in agent.sync()["pulled"]
    assert (agent.entry("run.sh").mode, agent.entry("docs").target) == (0o755, "README.md")
    agent.save({"run.sh": "#!/bin/sh\n", "lib/checked-out.c": "int x;\n", latin1: "edited\n"})
    agent.sync()

    modes, files = repo.modes(agent.branch), repo.files(agent.branch)
    assert [modes[path] for path in ("go.sh", "latest", "docs", "lib")] == [EXECUTABLE, SYMLINK, SYMLINK, SUBMODULE]
    assert modes["run.sh"] == REGULAR
    assert (files[latin1], files["na\udcefve.md"], files[".gitmodules"][:10]) == (b"edited\n", b"ours\n", b"[submodule")
    assert repo.git("rev-parse", f"{agent.branch}:lib") == library
    assert agent.status()["state"] == "green"


@pytest.mark.local_only
def test_a_file_and_a_folder_can_take_each_others_place(agent, repo):
    agent.save({"a": "file\n", "b/inner.md": "inner\n", "c": "file\n", "d/inner.md": "inner\n"})
    agent.sync()
    agent.save({"a": None, "a/inner.md": "inner\n", "b": "file\n"})
    repo.commit(agent.branch, {"c": None, "c/inner.md": "inner\n", "d": "file\n"})

    agent.sync()

    assert own(agent.files()).keys() == {"README.md", "a/inner.md", "b", "c/inner.md", "d"}
    assert agent.files() == repo.files(agent.branch)


@pytest.mark.local_only
def test_a_repositorys_names_and_links_cannot_make_a_restore_write_outside(unbound, host, client, tmp_path):
    outside, folder, repo = tmp_path / "outside", tmp_path / "top" / "home", host.create(files={"a.md": "a\n"})
    outside.mkdir()

    def stored(kind, content):
        made = run_git(repo.path, "hash-object", "-w", "--literally", "-t", kind, "--stdin", stdin=content)
        return bytes.fromhex(made.stdout.decode())

    planted = stored("tree", b"100644 planted\0" + stored("blob", b"planted\n"))
    rows = [
        b"40000 ..\0" + planted,
        b"40000 .GIT\0" + planted,
        b"120000 empty\0" + stored("blob", b""),
        b"100644 fine.md\0" + stored("blob", b"fine\n"),
        b"120000 out\0" + stored("blob", bytes(outside)),
        b"40000 out\0" + planted,
    ]
    commit = repo.git("commit-tree", stored("tree", b"".join(rows)).hex(), "-p", "main", "-m", "Odd names")
    repo.git("update-ref", "refs/heads/main", commit)

    warnings = unbound.connect(repo, mode="source").pull()["warnings"]
    client.agent("scout").workspace.restore(folder)

    assert sorted(each.split()[0] for each in warnings) == ["../planted", ".GIT/planted", "empty", "out/planted"]
    assert (sorted(os.listdir(folder)), os.listdir(folder.parent), os.listdir(outside)) == (
        ["fine.md", "out"],
        ["home"],
        [],
    )
    assert unbound.status()["state"] == "green"


@pytest.mark.local_only
def test_a_folder_that_replaces_a_restored_link_is_not_written_through_it(follower, repo, client, tmp_path):
    outside, folder = tmp_path / "outside", tmp_path / "home"
    outside.mkdir()
    for files in ({"out": (SYMLINK, str(outside))}, {"out": None, "out/planted": "planted\n"}):
        repo.commit("main", files)
        follower.pull()
        client.agent("scout").workspace.restore(folder)

    assert ((folder / "out/planted").read_text(), os.listdir(outside)) == ("planted\n", [])


@pytest.mark.local_only
def test_a_deleted_branch_is_made_again(agent, repo):
    head = agent.sync()["commit"]
    repo.delete_branch(agent.branch)

    assert "had been deleted" in agent.sync()["warnings"][0]
    assert repo.head(agent.branch) == head


def test_a_missing_source_is_red_although_pushes_succeed(agent, repo):
    agent.sync()
    repo.git("branch", "-m", "main", "trunk")
    for text in ("first\n", "second\n"):
        agent.save({"a.md": text})
        agent.api.post("/git/sync").refused(422, "branch_missing")
        eventually(lambda text=text: repo.files(agent.branch).get("a.md") == text.encode())
        assert agent.status()["state"] == "red"

    assert agent.connect(repo, source_branch="trunk").sync()["state"] == "green"


@pytest.mark.local_only
def test_an_empty_repository_gets_the_agents_branch(unbound, host):
    repo = host.create()
    unbound.save({"a.md": "a\n"})
    assert unbound.connect(repo).sync()["state"] == "green"
    assert (repo.branches(), own(repo.files(unbound.branch))) == ([unbound.branch], {"a.md": b"a\n"})


@pytest.mark.settings(snapshots_kept=1, snapshot_days=0)
def test_the_agreed_snapshot_outlives_retention(agent, repo):
    agent.save({"a.md": "a\n", "b.md": "b\n"})
    agent.sync()
    agent.save({"a.md": None})
    agent.save({"b.md": "edited\n"})
    agent.api.post("/workspace/clean").ok()

    assert agent.sync()["committed"] == ["a.md", "b.md"]


@pytest.mark.local_only
def test_the_log_reaches_back_past_the_first_fetch_in_pages(agent, repo):
    for number in range(3):
        repo.commit("main", {"n.md": f"{number}\n"}, f"Step {number}")
    assert agent.api.get("/git/log").ok() == {"commits": [], "next": None}
    agent.sync()

    first = agent.api.get("/git/log", limit=3).ok()
    rest = agent.api.get("/git/log", limit=3, cursor=first["next"]).ok()

    commits = first["commits"] + rest["commits"]
    assert [commit["id"] for commit in commits] == [commit.id for commit in repo.log(agent.branch)]
    assert [(commit["agent"], commit["pushed"]) for commit in commits[:2]] == [("scout", True), (None, True)]
    assert rest["next"] is None
