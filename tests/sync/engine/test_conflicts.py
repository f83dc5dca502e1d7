import shutil

import pytest

from tests.support.hostedrepo import SYMLINK
from tests.support.synced import every_object, own
from tests.support.work import settle


@pytest.fixture
def torn(agent, repo):
    """The agent and a person both changed a.md and b.md."""
    repo.commit("main", {"a.md": "base\n", "b.md": "base\n"})
    agent.sync()
    agent.save({"a.md": "ours\n", "b.md": "ours\n", "mine.md": "mine\n"})
    repo.commit("main", {"a.md": "theirs\n", "b.md": None, "yours.md": "yours\n"})
    return agent


def test_a_conflict_stops_the_sync_and_changes_nothing(torn, repo, backend):
    def everything():
        return torn.workspace.latest(), repo.head(torn.branch), list(backend.objects.scan(torn.record.prefix))

    before = everything()
    conflict = torn.stopped()

    assert (conflict["kind"], conflict["paths"]) == ("content", ["a.md", "b.md"])
    assert everything() == before
    status = torn.status()
    assert (status["state"], status["conflict"], status["behind"]) == ("red", conflict, 1)


@pytest.mark.local_only
def test_the_owner_sees_base_ours_and_theirs(torn):
    torn.stopped()
    first = torn.api.get("/git/conflict", limit=1).ok()
    files = first["files"] + torn.api.get("/git/conflict", cursor=first["next"]).ok()["files"]

    sides = {each["path"]: [each[side] and each[side]["text"] for side in ("base", "ours", "theirs")] for each in files}
    assert sides == {"a.md": ["base\n", "ours\n", "theirs\n"], "b.md": ["base\n", "ours\n", None]}


@pytest.mark.parametrize(
    ("verb", "choice", "files", "expected"),
    [
        ("sync", "ours", {}, [b"ours\n", b"ours\n"]),
        ("sync", "theirs", {}, [b"theirs\n", None]),
        ("pull", "theirs", {"b.md": "ours"}, [b"theirs\n", b"ours\n"]),
    ],
)
def test_a_resolution_is_a_merge_commit_with_both_parents(torn, repo, verb, choice, files, expected):
    before, pushed = torn.files(), repo.head(torn.branch)
    torn.stopped(verb)

    resolved = torn.resolve(choice, files=files)

    now = torn.files()
    assert [now.get("a.md"), now.get("b.md"), now["mine.md"], now["yours.md"]] == [*expected, b"mine\n", b"yours\n"]
    assert now == repo.files(torn.branch)
    ours, theirs = repo.log(torn.branch)[0].parents
    assert (repo.files(ours), theirs, repo.git("rev-parse", f"{ours}^")) == (before, repo.head(), pushed)
    assert torn.files(resolved["earlier_snapshot"]) == before
    assert (resolved["state"], torn.status()["conflict"]) == ("green", None)
    assert b"<<<<<<<" not in every_object(repo)


@pytest.mark.settings(snapshots_kept=1, snapshot_days=0)
@pytest.mark.local_only
def test_the_workspace_before_a_resolution_outlives_retention(torn):
    torn.stopped()
    earlier = torn.resolve("theirs")["earlier_snapshot"]
    torn.api.post("/workspace/clean").ok()
    assert torn.files(earlier)["a.md"] == b"ours\n"


def test_a_choice_about_commits_that_moved_is_refused(torn, repo):
    torn.stopped()
    repo.commit("main", {"a.md": "theirs, improved\n"})

    torn.api.post("/git/resolve", {"choice": "ours"}).refused(409, "conflict_moved")

    assert torn.files()["a.md"] == b"ours\n"
    torn.resolve("theirs")
    assert torn.files()["a.md"] == b"theirs, improved\n"


@pytest.mark.local_only
def test_a_choice_is_refused_even_if_the_timer_saw_the_move_first(torn, repo, backend, clock):
    shown = torn.stopped()
    repo.commit("main", {"a.md": "theirs, improved\n"})
    clock.advance(901)
    settle(backend)

    torn.api.post("/git/resolve", {"choice": "ours", "conflict": shown["id"]}).refused(409, "conflict_moved")


@pytest.mark.slow
@pytest.mark.local_only
@pytest.mark.parametrize("shown_by", ["refusal", "sync", "id"])
def test_a_choice_without_an_id_waits_until_the_timers_new_conflict_is_shown(torn, repo, backend, clock, shown_by):
    torn.stopped()
    repo.commit("main", {"a.md": "theirs, improved\n"})
    for note in ("one", "two"):  # the second poll records the same conflict again
        torn.save({"mine.md": note})
        clock.advance(901)
        settle(backend)
    current = torn.status()["conflict"]

    if shown_by == "refusal":
        refusal = torn.api.post("/git/resolve", {"choice": "ours"}).refused(409, "conflict_moved")
        assert (refusal["conflict"], torn.files()["a.md"]) == (current, b"ours\n")
    elif shown_by == "sync":
        torn.stopped()
    torn.resolve("theirs", conflict=current["id"] if shown_by == "id" else None)

    assert torn.files()["a.md"] == b"theirs, improved\n"


@pytest.mark.local_only
def test_a_choice_must_be_about_a_conflict(torn):
    torn.api.post("/git/resolve", {"choice": "ours"}).refused(409, "no_conflict")
    torn.api.get("/git/conflict").refused(409, "no_conflict")
    torn.stopped()
    torn.api.post("/git/resolve", {"choice": "ours", "files": {"A.md": "theirs"}}).refused(400, "not_in_conflict")
    assert torn.status()["conflict"]["paths"] == ["a.md", "b.md"]


@pytest.mark.slow
def test_a_source_that_cannot_be_merged_stays_red_until_the_files_agree(torn, backend, clock):
    torn.stopped()
    for number in range(2):
        torn.save({"mine.md": f"{number}\n"})
        clock.advance(901)
        settle(backend)
        assert torn.status()["state"] == "red"

    torn.save({"a.md": "theirs\n", "b.md": None})
    assert torn.sync()["state"] == "green"


@pytest.mark.local_only
def test_a_first_sync_does_not_overwrite_a_file_of_the_same_name(agent, repo):
    agent.save({"README.md": "the agent's own\n"})
    assert (agent.stopped()["kind"], repo.branches()) == ("content", ["main"])

    agent.resolve("ours")

    assert repo.files(agent.branch)["README.md"] == b"the agent's own\n"
    assert repo.log(agent.branch)[0].parents[1] == repo.head()


@pytest.mark.slow
@pytest.mark.parametrize("choice", ["ours", "theirs"])
def test_a_pull_that_would_overwrite_an_ignored_file_is_a_conflict(agent, repo, choice):
    agent.save({"app.db": "live rows"})
    agent.sync()
    repo.commit("main", {"app.db": "seed"})

    assert agent.stopped("pull")["paths"] == ["app.db"]
    assert agent.files()["app.db"] == b"live rows"

    agent.resolve(choice)
    agent.save({"app.db": agent.files()["app.db"]})
    assert agent.sync()["state"] == "green"
    assert agent.files()["app.db"] == {"ours": b"live rows", "theirs": b"seed"}[choice]
    assert b"live rows" not in every_object(repo)


@pytest.mark.local_only
def test_a_file_never_replaces_an_ignored_folder_or_goes_through_a_link_unasked(agent, repo):
    agent.save({"cache/a.db": "rows", "links.db": (SYMLINK, "/etc")})
    agent.sync()
    repo.commit("main", {"cache": "a file\n", "links.db/hosts": "planted\n"})

    assert agent.stopped()["paths"] == ["cache", "links.db"]
    kinds = [(each["ours"]["kind"], each["theirs"]["kind"]) for each in agent.api.get("/git/conflict").ok()["files"]]
    assert kinds == [("folder", "file"), ("link", "folder")]

    agent.resolve("ours", files={"links.db": "theirs"})
    assert (agent.files()["cache/a.db"], agent.entry("links.db").kind) == (b"rows", "folder")


@pytest.mark.parametrize("replaced", ["main", "own", "both"])
def test_an_unrelated_smaller_history_stops_the_sync_and_loses_no_file(agent, repo, replaced):
    agent.save({"a.md": "a\n", "b.md": "b\n"})
    pushed, before = agent.sync()["commit"], agent.files()
    unrelated = repo.commit("stranger", {"a.md": "stranger\n", "c.md": "c\n"})
    for branch in {"main": ["main"], "own": [agent.branch], "both": ["main", agent.branch]}[replaced]:
        repo.git("update-ref", f"refs/heads/{branch}", unrelated)

    conflict = agent.stopped()
    assert (conflict["kind"], conflict["paths"], agent.files()) == ("unrelated", ["a.md"], before)

    assert agent.resolve("theirs")["state"] == "green"
    assert agent.files() == before | {"a.md": b"stranger\n", "c.md": b"c\n"} == repo.files(agent.branch)
    assert repo.log(agent.branch)[0].parents == [pushed, unrelated]


@pytest.mark.local_only
def test_commits_that_a_person_dropped_do_not_come_back_unasked(agent, repo):
    first = agent.sync()["commit"]
    agent.save({"regretted.md": "oops\n"})
    agent.sync()
    repo.git("update-ref", f"refs/heads/{agent.branch}", first)

    assert "was rewritten" in agent.stopped()["reason"]
    assert repo.head(agent.branch) == first
    assert agent.resolve("ours")["state"] == "green"


@pytest.mark.local_only
def test_a_repository_that_was_deleted_and_made_again_can_be_resolved(agent, repo, host):
    repo.commit("main", {"second.md": "so that the mirror is shallow\n"})
    agent.save({"a.md": "a\n"})
    agent.sync()
    shutil.rmtree(repo.path)
    host.create(files={"fresh.md": "fresh\n"})

    assert agent.stopped()["kind"] == "unrelated"
    assert agent.resolve("ours")["state"] == "green"
    assert own(repo.files(agent.branch)).keys() == {"README.md", "second.md", "a.md", "fresh.md"}


@pytest.mark.slow
@pytest.mark.local_only
@pytest.mark.parametrize("choice", ["ours", "theirs"])
def test_a_choice_about_a_file_that_the_agent_has_since_written_is_refused(torn, repo, choice):
    shown = torn.stopped("pull")
    torn.save({"a.md": "never shown\n"})

    refusal = torn.api.post("/git/resolve", {"choice": choice, "conflict": shown["id"]}).refused(409, "conflict_moved")

    now = torn.api.get("/git/conflict").ok()
    assert (now["id"], now["files"][0]["ours"]["text"]) == (refusal["conflict"]["id"], "never shown\n")
    assert (torn.files()["a.md"], b"never shown" in every_object(repo)) == (b"never shown\n", False)
    assert torn.resolve(choice, conflict=now["id"])["state"] == "green"
