"""People merge the agent's branch, in each of the ways that hosts offer, while the agent goes on working."""

import random
import time
from itertools import count

import pytest

from agentkeep.sync.triggers.polling import poll
from tests.support.realgit import run_git
from tests.support.synced import Recording, own
from tests.support.work import settle

pytestmark = pytest.mark.local_only
EACH_WAY = [
    pytest.param(how, delete, marks=() if how == "squash" else pytest.mark.slow, id=f"{how}{'-delete' * delete}")
    for how in ("squash", "rebase", "merge")
    for delete in (False, True)
]


@pytest.fixture
def worked(agent):
    """Two commits are on the agent's branch."""
    agent.save({"notes.md": "one\n", "draft.md": "draft\n"})
    agent.sync()
    agent.save({"notes.md": "one\ntwo\n"})
    agent.sync()
    return agent


def add_squashes(repo, branch, rounds):
    """The history that so many rounds leave on a kept branch: a commit, its squash, and the merge of that."""
    now, script = int(time.time()), [f"reset refs/heads/{name}\nfrom {repo.head(name)}\n" for name in (branch, "main")]
    for mark in range(1, rounds + 1):
        head, change = f"committer P <p@example.com> {now} +0000\ndata 0\n", f"M 644 inline old.md\ndata 5\n{mark:04}\n"
        script += [
            f"commit refs/heads/{branch}\n{head}{change}",
            f"commit refs/heads/main\nmark :{mark}\n{head}{change}",
            f"commit refs/heads/{branch}\n{head}merge :{mark}\n",
        ]
    with repo.between_pushes:
        run_git(repo.path, "fast-import", "--quiet", stdin="\n".join(script).encode())


def pull_request(repo, branch):
    """The files, and the number of commits, that a pull request would list."""
    return repo.git("diff", "--name-only", f"main...{branch}").split(), int(
        repo.git("rev-list", "--count", "--no-merges", f"main..{branch}")
    )


@pytest.mark.parametrize(("how", "delete"), EACH_WAY)
def test_the_agent_carries_on_and_its_next_pull_request_has_only_new_work(worked, repo, how, delete):
    repo.merge(worked.branch, how, delete=delete)
    worked.save({"notes.md": "one\ntwo\nthree\n", "draft.md": None})

    assert worked.sync()["state"] == "green"

    assert own(worked.files()).keys() == {"README.md", "notes.md"}
    assert worked.files()["notes.md"] == b"one\ntwo\nthree\n"
    assert worked.files() == repo.files(worked.branch)
    files, commits = pull_request(repo, worked.branch)
    assert files == ["draft.md", "notes.md"]
    assert commits == 1 or not delete


@pytest.mark.slow
@pytest.mark.parametrize(("how", "delete"), EACH_WAY)
def test_a_revert_of_merged_work_reaches_the_agent(worked, repo, how, delete):
    repo.merge(worked.branch, how, delete=delete)
    repo.commit("main", {"notes.md": "one\n"}, "Revert the second line")

    assert worked.sync()["state"] == "green"
    assert worked.files() == repo.files()


def test_work_that_was_pushed_after_the_squashed_commit_stays(worked, repo):
    squashed = repo.head(worked.branch)
    worked.save({"draft.md": None})
    worked.sync()
    repo.merge(squashed)

    worked.pull()

    assert "draft.md" not in worked.files()
    assert pull_request(repo, worked.branch)[0] == ["draft.md"]


def test_a_branch_that_is_deleted_some_time_after_its_squash_starts_again(worked, repo):
    repo.merge(worked.branch)
    worked.save({"later.md": "later\n"})
    worked.sync()
    repo.delete_branch(worked.branch)

    assert worked.sync()["warnings"] == []
    assert pull_request(repo, worked.branch) == (["later.md"], 1)


def test_a_person_who_changes_the_same_line_after_a_squash_is_still_a_conflict(worked, repo):
    repo.merge(worked.branch)
    repo.commit("main", {"draft.md": "theirs\n"})
    worked.save({"draft.md": "ours\n", "notes.md": "one\ntwo\nthree\n"})

    assert worked.stopped()["paths"] == ["draft.md"]
    assert worked.api.get("/git/conflict").ok()["files"][0]["base"]["text"] == "draft\n"


@pytest.mark.parametrize("earlier", [0, pytest.param(1000, marks=pytest.mark.slow)])
def test_a_poll_with_nothing_to_do_costs_the_same_after_many_squashes(agent, repo, host, backend, service, earlier):
    def cost():
        settle(backend)
        watched = Recording(backend)
        poll(backend, agent.record.id)  # which notes the time of the look
        host.requests.clear()
        poll(watched.backend, agent.record.id)
        return len(host.requests), watched.calls

    agent.sync()
    before = cost()
    repo.merge(agent.branch)
    agent.sync()
    add_squashes(repo, agent.branch, earlier)
    agent.pull()
    for number in range(3):
        agent.save({"count.md": f"{number}\n"})
        agent.sync()
        repo.merge(agent.branch)

    assert (agent.sync()["state"], agent.files()) == ("green", repo.files())
    assert cost() == before
    assert before[0] == 1


class Team:
    """An agent and people who edit lines that lie one line apart, with a model of what each side must then have.

    A key is a line of the shared file, or a file of the agent's own. `unmerged` are the agent's edits, oldest first.
    """

    LINES = 8

    def __init__(self, agent, repo, dice):
        self.agent, self.repo, self.dice = agent, repo, dice
        self.fresh = (f"text {number}" for number in count())
        self.source = {line: next(self.fresh) for line in range(self.LINES)}
        self.workspace = dict(self.source)
        self.unmerged = []
        self.pushed = []  # each commit that may be merged, with the last edit that it holds
        self.undo = {}  # what the last merge replaced
        self.disputed = set()  # reverted, which the agent has not seen
        self.replayable = True  # git cannot rebase a branch that still has commits which were squashed
        repo.commit("main", self.files(self.source))
        agent.sync()

    def files(self, state, keys=None):
        shared = "".join(f"{state[line]}\nbetween {line}\n" for line in range(self.LINES))
        names = [key for key in keys or state if isinstance(key, str)]
        return {"shared.md": shared, **{name: state.get(name) and f"{state[name]}\n" for name in names}}

    def agent_edits(self):
        keys = [key for key in (*range(0, self.LINES, 2), "a.md", "b.md", "deep/c.md") if key not in self.disputed]
        edits = {}
        for key in self.dice.sample(keys, min(len(keys), self.dice.randint(1, 2))):
            deletes = isinstance(key, str) and self.workspace.get(key) and self.dice.random() < 0.6
            edits[key] = None if deletes else next(self.fresh)
        self.workspace |= edits
        self.unmerged.append(edits)
        self.agent.save(self.files(self.workspace, edits))

    def person_edits(self):
        self.commit({self.dice.randrange(1, self.LINES, 2): next(self.fresh)})

    def person_reverts_a_part(self):
        if keys := [key for key in self.undo if not any(key in edits for edits in self.unmerged)]:
            key = self.dice.choice(keys)
            self.commit({key: self.undo.pop(key)})
            self.disputed.add(key)

    def commit(self, edits):
        self.source |= edits
        self.repo.commit("main", self.files(self.source, edits))

    def person_merges(self):
        if not self.pushed:
            return
        commit, held = self.dice.choice([self.pushed[-1], self.dice.choice(self.pushed)])
        edits = {key: value for each in self.unmerged[:held] for key, value in each.items()}
        if all(self.source.get(key) == value for key, value in edits.items()):
            return
        how = self.dice.choice(["squash", "squash", "merge", *["rebase"] * self.replayable])
        self.repo.merge(commit, how)
        if deleted := self.dice.random() < 0.5:
            self.repo.delete_branch(self.agent.branch)
        self.replayable = (deleted or self.replayable) if how == "merge" else deleted
        self.undo = {key: self.source.get(key) for key in edits}
        self.source |= edits
        self.unmerged, self.pushed = self.unmerged[held:], []

    def agent_syncs(self):
        synced = self.agent.sync()
        assert synced["state"] == "green"
        self.pushed.append((synced["commit"], len(self.unmerged)))
        self.check()

    def agent_pulls(self):
        self.agent.pull()
        self.check()

    def check(self):
        self.workspace = self.source | {key: value for each in self.unmerged for key, value in each.items()}
        self.disputed.clear()
        expected = {path: text.encode() for path, text in self.files(self.workspace).items() if text}
        assert {path: text for path, text in own(self.agent.files()).items() if path != "README.md"} == expected


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 12))])
def test_when_it_is_green_the_workspace_is_the_source_with_the_agents_unmerged_edits(agent, repo, seed):
    team = Team(agent, repo, dice := random.Random(seed))
    weights = {
        team.agent_edits: 6,
        team.agent_syncs: 4,
        team.agent_pulls: 1,
        team.person_edits: 2,
        team.person_merges: 3,
        team.person_reverts_a_part: 2,
    }
    for step in dice.choices([*weights], [*weights.values()], k=60):
        step()
    team.agent_syncs()
    assert agent.files() == repo.files(agent.branch)
