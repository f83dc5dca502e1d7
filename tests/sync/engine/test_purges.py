"""People rewrite the source branch, to take a file out of its history."""

import pytest

from tests.support.synced import every_object, own
from tests.support.work import settle

pytestmark = pytest.mark.local_only
PURGED = "the customer list\n"


@pytest.fixture(params=["rewound", "amended", "from the root"])
def purge(request, repo):
    """Commits a file to main, and gives the function that takes it out of history again."""
    clean, readme = repo.head(), repo.files()
    repo.commit("main", {"customers.csv": PURGED})

    def purge():
        if request.param == "rewound":
            repo.git("update-ref", "refs/heads/main", clean)
        else:
            repo.commit("main", {**readme, "new.md": "new\n"}, parent=clean, orphan=request.param == "from the root")

    return purge


def forget_what_no_branch_has(repo):
    repo.git("-c", "gc.reflogExpireUnreachable=now", "gc", "--quiet", "--prune=now")


@pytest.mark.parametrize("deleted", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_the_sync_asks_and_theirs_never_sends_the_dropped_commits(agent, repo, purge, deleted):
    agent.save({"pushed.md": "pushed\n"})
    agent.sync()
    purge()
    if deleted:
        repo.delete_branch(agent.branch)
        forget_what_no_branch_has(repo)
    agent.save({"unsent.md": "unsent\n"})
    repo.git("config", "receive.denyNonFastForwards", "true")

    conflict = agent.stopped()
    assert (conflict["kind"], conflict["paths"]) == ("unrelated", ["customers.csv"])
    assert agent.resolve("theirs")["state"] == "green"

    assert own(agent.files()) == repo.files() | {"pushed.md": b"pushed\n", "unsent.md": b"unsent\n"}
    assert repo.log(agent.branch)[0].parents == [repo.head()]
    if not deleted:
        forget_what_no_branch_has(repo)
    assert PURGED.encode() not in every_object(repo)
    assert agent.sync()["commit"] == repo.head(agent.branch)


@pytest.mark.slow
def test_ours_keeps_the_file_and_takes_what_else_is_new(agent, repo, purge):
    agent.sync()
    purge()
    repo.delete_branch(agent.branch)
    forget_what_no_branch_has(repo)
    agent.stopped()

    assert agent.resolve("ours")["state"] == "green"
    assert own(repo.files(agent.branch)) == repo.files() | {"customers.csv": PURGED.encode()}


@pytest.mark.slow
@pytest.mark.parametrize("purge", ["amended"], indirect=True)
def test_a_push_that_was_waiting_does_not_bring_the_commits_back(agent, repo, host, purge, backend, clock):
    host.fail(503, only="push")
    agent.api.post("/git/sync").refused(502)
    purge()
    host.heal()

    clock.advance(400)  # less than the interval: the pusher is first to look
    settle(backend)
    settle(backend)

    assert (repo.branches(), agent.status()["conflict"]["kind"]) == (["main"], "unrelated")


def test_source_mode_follows_the_branch_by_itself(unbound, repo, purge, backend, clock):
    unbound.connect(repo, mode="source").pull()
    purge()

    clock.advance(901)
    settle(backend)

    assert (unbound.files(), unbound.status()["state"]) == (repo.files(), "green")


@pytest.mark.slow
@pytest.mark.parametrize("meanwhile", ["disconnected", "renamed"])
def test_connecting_again_does_not_hide_a_purge(agent, repo, purge, meanwhile):
    agent.save({"pushed.md": "pushed\n"})
    agent.sync()
    if meanwhile == "disconnected":
        agent.api.delete("/git").ok()
    purge()
    repo.delete_branch(agent.branch)
    forget_what_no_branch_has(repo)
    source = "trunk" if meanwhile == "renamed" else "main"
    repo.git("branch", "-m", "main", source)

    assert agent.connect(repo).stopped()["paths"] == ["customers.csv"]
    agent.resolve("theirs")

    assert own(agent.files()) == repo.files(source) | {"pushed.md": b"pushed\n"}
    assert PURGED.encode() not in every_object(repo)
