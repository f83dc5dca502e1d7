import pytest

from tests.support.hostedrepo import SUBMODULE, SYMLINK
from tests.support.synced import every_object, left_out, own

pytestmark = pytest.mark.local_only

URL = "https://example.com/acme/app.git"


@pytest.fixture
def home(agent, checkout):
    """Runs git in a folder of the agent's home, and saves the home."""

    def git(folder, *commands):
        (checkout.path / folder).mkdir(parents=True, exist_ok=True)
        for command in commands:
            checkout.git("-C", folder, *command.split())
        files = (path for path in checkout.path.rglob("*") if path.is_file() and path.suffix != ".sample")
        agent.save({path.relative_to(checkout.path).as_posix(): path.read_bytes() for path in files})

    checkout.write({"repos/app/main.py": "THEIRS\n", "repos/app/src/deep/a.py": "THEIRS\n", "repos/notes.md": "mine\n"})
    return git


@pytest.fixture
def cloned(home):
    home("repos/app", "init", "add .", "commit -m First", f"remote add origin {URL}")


def in_app(repo, agent):
    return sorted(path.removeprefix("repos/app/") for path in repo.files(agent.branch) if path.startswith("repos/app/"))


def test_a_clone_is_left_out_and_named_once(agent, repo, cloned, checkout):
    synced = agent.sync()

    checkout.git("add", "--all")
    entries = (line.split() for line in checkout.git("ls-files", "--stage").decode().splitlines())
    added = {path for mode, _, _, path in entries if int(mode, 8) != SUBMODULE}
    assert own(repo.files(agent.branch)).keys() == {"README.md", *added} == {"README.md", "repos/notes.md"}
    assert b"THEIRS" not in every_object(repo)
    assert left_out(synced) == left_out(agent.pull()) == left_out(agent.status()) == ["repos/app"]
    assert "add !/repos/app/ to .gitignore" in synced["left_out"][0]["reason"]

    agent.save({"repos/app/src/new.py": "THEIRS\n"})
    assert (agent.status()["state"], agent.sync()["committed"]) == ("green", [])
    agent.save({"repos/app": None})
    assert left_out(agent.status()) == left_out(agent.sync()) == []


def test_a_repository_without_a_remote_is_committed_and_stays_tracked_when_it_gains_one(agent, repo, home):
    home("repos/app", "init", "config remote.pushDefault origin", f"config submodule.lib.url {URL}")
    assert (left_out(agent.sync()), in_app(repo, agent)) == ([], ["main.py", "src/deep/a.py"])

    home("repos/app", f"remote add origin {URL}")
    agent.save({"repos/app/new.py": "new\n"})

    assert (agent.sync()["committed"], left_out(agent.status())) == (["repos/app/new.py"], [])


def test_a_remote_that_comes_before_the_commit_counts(agent, repo, home):
    home("repos/app", "init")
    agent.pull()
    home("repos/app", f"remote add origin {URL}")
    assert (left_out(agent.sync()), in_app(repo, agent), agent.status()["state"]) == (["repos/app"], [], "green")


@pytest.mark.parametrize("lost", ["remote", ".git"])
def test_a_clone_that_loses_its_remote_is_committed(agent, repo, home, cloned, lost):
    agent.sync()
    home("repos/app", "remote remove origin") if lost == "remote" else agent.save({"repos/app/.git": None})

    assert agent.status()["uncommitted"] == 2
    assert (left_out(agent.sync()), in_app(repo, agent)) == ([], ["main.py", "src/deep/a.py"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "rule"), [(".gitignore", "!/repos/app/"), (".gitignore", "!repos/app/**"), ("repos/.gitignore", "!app")]
)
def test_a_rule_that_names_a_clone_commits_its_files(agent, repo, cloned, path, rule):
    agent.sync()
    agent.save({path: rule})
    assert (left_out(agent.sync()), in_app(repo, agent)) == ([], ["main.py", "src/deep/a.py"])


def test_a_rule_that_keeps_every_folder_names_none_and_an_ignored_clone_is_not_named(agent, repo, cloned):
    agent.save({".gitignore": "*\n!*/\n!*.py\n!/repos/\n!repos/**\n"})
    assert (left_out(agent.sync()), in_app(repo, agent)) == (["repos/app"], [])
    agent.save({".gitignore": "app/\n"})
    assert (left_out(agent.sync()), in_app(repo, agent)) == ([], [])


def test_a_folder_that_the_source_comes_to_track_is_no_longer_left_out(agent, repo, cloned):
    agent.sync()
    repo.commit("main", {"repos/app/main.py": "THEIRS\n"})
    assert (left_out(agent.sync()), in_app(repo, agent)) == ([], ["main.py", "src/deep/a.py"])


def test_a_worktree_has_the_remotes_of_its_repository(agent, repo, home, checkout):
    home("repos/app", "init", "add .", "commit -m First", f"remote add origin {URL}", "worktree add ../../fix")
    home("own", "init", "commit --allow-empty -m First", "worktree add ../draft")
    agent.save({"draft/a.md": "mine\n"})
    agent.save({"module/.git": "gitdir: ../repos/app/.git\r\n", "module/a.py": "THEIRS\n"})
    agent.save({"linked/.git": (SYMLINK, "../repos/app/.git"), "linked/a.py": "THEIRS\n"})
    agent.save({"away/.git": "gitdir: /srv/app/.git/worktrees/away\n", "away/a.py": "THEIRS\n"})
    agent.save({"plain/.git": "no repository\n", "plain/a.md": "mine\n"})

    synced = agent.sync()

    assert (checkout.git("-C", "fix", "remote"), checkout.git("-C", "draft", "remote")) == (b"origin\n", b"")
    assert left_out(synced) == ["away", "fix", "linked", "module", "repos/app"]
    assert "outside the workspace" in synced["left_out"][0]["reason"]
    assert own(repo.files(agent.branch)).keys() == {"README.md", "draft/a.md", "plain/a.md", "repos/notes.md"}


def test_the_workspace_itself_may_be_a_clone(agent, home):
    home(".", f"remote add origin {URL}")
    synced = agent.sync()
    assert (left_out(synced), "repos/app/main.py" in synced["committed"]) == ([], True)
