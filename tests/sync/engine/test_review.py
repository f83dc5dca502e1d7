"""With review paths, notes are saved at once, and instructions take effect only when a person merges them."""

import pytest

from agentkeep.sync.health.events import REVIEW_REQUESTED
from tests.support.backends import published
from tests.support.synced import every_object, own
from tests.support.texts import github_token
from tests.support.work import eventually, settle

APPROVED, EDITED = b"# Rules\n\nBe brief.\n", b"# Rules\n\nBe brief.\nCite sources.\n"
REVIEWED = ["CLAUDE.md", ".claude/skills/**"]
SKILL = ".claude/skills/mail/SKILL.md"
local_only = pytest.mark.local_only


@pytest.fixture
def reviewed(unbound, repo):
    repo.commit("main", {"CLAUDE.md": APPROVED})
    unbound.connect(repo, review_paths=REVIEWED).sync()
    return unbound


@pytest.fixture
def proposed(reviewed):
    reviewed.save({"CLAUDE.md": EDITED})
    reviewed.sync()
    return reviewed


@pytest.fixture
def on_github(hub, unbound):
    """Put this before `reviewed`."""
    hub.add_user("dana", "danas-token", organisations=["acme"])
    unbound.api.put("/github-pat", {"pat": "danas-token"}).ok()
    return hub


def review_branch(agent):
    return f"{agent.branch}-review"


def next_poll(backend, clock):
    clock.advance(901)
    settle(backend)


def test_instructions_wait_on_their_own_branch_until_they_are_merged(reviewed, repo, backend):
    reviewed.save({"CLAUDE.md": EDITED, SKILL: "Send it.\n", "notes.md": "A fact.\n"})
    waiting = {"branch": review_branch(reviewed), "paths": [SKILL, "CLAUDE.md"], "url": None}
    assert (reviewed.status()["state"], reviewed.status()["proposal"]) == ("yellow", waiting)
    assert "+Cite sources.\n" in reviewed.api.get("/git/proposal").ok()["files"][1]["diff"]

    synced = reviewed.sync()

    assert (synced["state"], synced["committed"], synced["proposal"]) == ("green", ["notes.md"], waiting)
    assert own(reviewed.files()) == repo.files() | {"notes.md": b"A fact.\n"} == own(repo.files(reviewed.branch))
    assert repo.files(waiting["branch"]) == repo.files() | {"CLAUDE.md": EDITED, SKILL: b"Send it.\n"}
    assert repo.log(waiting["branch"])[0].parents == [repo.head()]
    [event] = eventually(lambda: [each.detail for each in published(backend) if each.type == REVIEW_REQUESTED])
    assert (waiting | {"agent": "scout"}).items() <= event.items()

    repo.merge(waiting["branch"])
    assert reviewed.pull()["pulled"] == [SKILL, "CLAUDE.md"]
    assert (reviewed.files()["CLAUDE.md"], reviewed.status()["proposal"]) == (EDITED, None)


@local_only
def test_auto_sync_proposes_an_edit_that_made_no_snapshot(reviewed, repo, backend, clock):
    reviewed.api.patch("/git", {"auto_sync": True}).ok()
    settle(backend)
    reviewed.save({"CLAUDE.md": EDITED})
    settle(backend)

    clock.advance(11)
    settle(backend)

    assert repo.files(review_branch(reviewed))["CLAUDE.md"] == EDITED


@local_only
def test_deleting_the_branch_rejects_it_and_only_a_new_edit_makes_another(proposed, repo, backend, clock):
    repo.delete_branch(review_branch(proposed))
    next_poll(backend, clock)
    assert (proposed.status()["proposal"], proposed.api.get("/workspace").ok()["review"]["waiting"]) == (None, [])

    proposed.save({"notes.md": "A fact.\n"})
    assert (proposed.sync()["proposal"], repo.head(review_branch(proposed))) == (None, None)

    proposed.save({SKILL: "Send it.\n"})
    assert proposed.sync()["proposal"]["paths"] == [SKILL]
    assert repo.files(review_branch(proposed))["CLAUDE.md"] == APPROVED == proposed.files()["CLAUDE.md"]


@pytest.mark.slow
@local_only
def test_one_pull_request_is_kept_open_and_closing_it_rejects_it(on_github, proposed, repo, backend, clock):
    proposed.save({SKILL: "Send it.\n"})
    url = proposed.sync()["proposal"]["url"]
    [first] = on_github.pull_requests()
    assert (first.url, first.base, sorted(first.files())) == (url, "main", [SKILL, "CLAUDE.md"])

    first.close()
    repo.git("config", "receive.denyNonFastForwards", "true")
    next_poll(backend, clock)
    assert (proposed.sync()["proposal"], on_github.pull_requests(state="open")) == (None, [])

    proposed.save({".claude/skills/other.md": "Other.\n"})
    proposed.sync()
    [second] = on_github.pull_requests(state="open")
    assert list(second.files()) == [".claude/skills/other.md"]
    assert repo.log(second.branch)[0].parents == [repo.head()]


@local_only
def test_a_token_that_cannot_open_pull_requests_still_pushes_the_branch(on_github, reviewed, repo, backend, clock):
    on_github.add_user("dana", "danas-token", organisations=["acme"], pull_requests=False)
    reviewed.save({"CLAUDE.md": EDITED})

    assert "Pull requests: read and write" in reviewed.sync()["warnings"][0]
    assert repo.files(review_branch(reviewed))["CLAUDE.md"] == EDITED

    on_github.add_user("dana", "danas-token", organisations=["acme"])
    next_poll(backend, clock)
    assert (reviewed.status()["proposal"]["url"], reviewed.status()["warnings"]) == (
        on_github.pull_requests()[0].url,
        [],
    )


@pytest.mark.slow
@local_only
@pytest.mark.parametrize("how", ["squash", *(pytest.param(how, marks=pytest.mark.slow) for how in ("rebase", "merge"))])
@pytest.mark.parametrize("delete", [True, False])
def test_an_edit_that_was_made_while_the_last_was_merged_is_the_next_proposal(proposed, repo, how, delete):
    branch = review_branch(proposed)
    merged = repo.head(branch)
    proposed.save({SKILL: "Send it.\n"})
    if how == "squash":
        proposed.sync()
    repo.merge(merged, how)
    if delete:
        repo.delete_branch(branch)

    assert proposed.sync()["proposal"]["paths"] == [SKILL]
    assert (proposed.files()["CLAUDE.md"], repo.log(branch)[0].parents) == (EDITED, [repo.head()])


@local_only
def test_each_runs_edit_and_a_reviewers_own_are_all_in_the_proposal(proposed, repo):
    branch = review_branch(proposed)
    repo.commit(branch, {"CLAUDE.md": EDITED.replace(b"# Rules", b"# House rules")})
    for line in (b"Ask first.\n", b"Sign off.\n"):  # each run starts from the approved text
        proposed.save({"CLAUDE.md": APPROVED + line})

    proposed.sync()

    assert repo.files(branch)["CLAUDE.md"] == b"# House rules\n\nBe brief.\nCite sources.\nAsk first.\nSign off.\n"


@pytest.mark.slow
@local_only
def test_what_was_written_before_review_began_is_proposed_and_not_lost(agent, repo, backend):
    repo.commit("main", {"CLAUDE.md": APPROVED})
    agent.sync()
    agent.save({"CLAUDE.md": EDITED})
    agent.sync()
    agent.save({SKILL: "Send it.\n", ".claude/skills/.gitignore": "*\n"})

    agent.api.patch("/git", {"review_paths": REVIEWED}).ok()
    settle(backend)

    assert own(agent.files()) == repo.files() == own(repo.files(agent.branch))
    agent.sync()
    assert repo.files(review_branch(agent)) == repo.files() | {
        "CLAUDE.md": EDITED,
        SKILL: b"Send it.\n",
        ".claude/skills/.gitignore": b"*\n",
    }


@local_only
def test_a_commit_to_the_working_branch_is_no_approval(reviewed, repo):
    repo.commit(reviewed.branch, {"CLAUDE.md": EDITED, "notes.md": "A fact.\n"})

    assert reviewed.pull()["pulled"] == ["notes.md"]
    assert repo.files(reviewed.branch)["CLAUDE.md"] == APPROVED
    assert repo.files(review_branch(reviewed))["CLAUDE.md"] == EDITED


@local_only
def test_the_agents_ignore_rules_hide_nothing_from_review(reviewed, repo):
    reviewed.save({".gitignore": "CLAUDE.md\n.claude/\n", "CLAUDE.md": EDITED, SKILL: "Send it.\n"})

    assert reviewed.sync()["proposal"]["paths"] == [SKILL, "CLAUDE.md"]
    assert own(reviewed.files()) == repo.files()


@local_only
def test_a_secret_is_not_proposed_until_the_owner_allows_it(reviewed, repo):
    token = github_token()
    reviewed.save({SKILL: f"Use {token}\n"})

    synced = reviewed.sync()
    [held] = synced["left_out"]
    assert (held["path"], synced["proposal"], reviewed.status()["left_out"]) == (SKILL, None, [held])
    assert token.encode() not in every_object(repo)

    reviewed.api.post("/git/allow", {"finding": held["findings"][0]}).ok()
    assert reviewed.sync()["proposal"]["paths"] == [SKILL]


@local_only
def test_a_file_that_git_never_takes_is_held_and_comes_back_when_it_needs_no_review(reviewed):
    reviewed.save({".claude/skills/mail/seen.db": "rows"})
    assert "is ignored on main" in reviewed.sync()["left_out"][0]["reason"]
    assert ".claude/skills/mail/seen.db" not in reviewed.files()

    reviewed.api.patch("/git", {"review_paths": ["*.md"]}).ok()

    assert (reviewed.sync()["left_out"], reviewed.files()[".claude/skills/mail/seen.db"]) == ([], b"rows")


@local_only
def test_a_refused_push_is_red_and_the_proposal_is_sent_later(reviewed, repo, backend, clock):
    repo.reject("closed for the day", branch=review_branch(reviewed))
    reviewed.save({"CLAUDE.md": EDITED})
    reviewed.api.post("/git/sync").refused(422, "push_refused")
    assert (reviewed.status()["state"], reviewed.status()["proposal"]["paths"]) == ("red", ["CLAUDE.md"])

    repo.accept()
    next_poll(backend, clock)

    assert (reviewed.status()["state"], repo.files(review_branch(reviewed))["CLAUDE.md"]) == ("green", EDITED)


@pytest.mark.slow
@local_only
def test_a_purge_takes_the_dropped_commits_off_the_review_branch_too(reviewed, repo):
    clean = repo.head()
    repo.commit("main", {"customers.csv": "the list\n"})
    reviewed.save({"CLAUDE.md": EDITED})
    reviewed.sync()
    repo.git("update-ref", "refs/heads/main", clean)

    reviewed.stopped()
    reviewed.resolve("theirs")

    assert repo.files(review_branch(reviewed)) == repo.files() | {"CLAUDE.md": EDITED}
    assert repo.log(review_branch(reviewed))[0].parents == [clean]


@local_only
def test_a_poll_with_a_proposal_and_no_news_is_one_git_request(proposed, host, backend, clock):
    next_poll(backend, clock)
    host.requests.clear()
    next_poll(backend, clock)
    assert len(host.requests) == 1


@pytest.mark.slow
@local_only
def test_review_outlasts_other_settings_and_a_reconnect_and_source_mode_refuses_it(proposed, repo):
    assert proposed.api.put("/git", {"repo": repo.url, "mode": "working-branch"}).ok()["review_paths"] == REVIEWED
    proposed.api.put("/git", {"repo": repo.url, "mode": "source"}).refused(422, "review_needs_working_branch")
    for wrong in ("/etc/*", "CLAUDE.md,AGENTS.md", "CLAUDE.md AGENTS.md"):
        proposed.api.patch("/git", {"review_paths": [wrong]}).refused(422, "bad_review_path")
    proposed.api.delete("/git").ok()
    proposed.save({SKILL: "Written while disconnected.\n"})

    proposed.connect(repo)
    eventually(lambda: own(proposed.files()) == repo.files())
    assert proposed.sync()["proposal"]["paths"] == [SKILL, "CLAUDE.md"]

    proposed.api.patch("/git", {"review_paths": []}).ok()
    proposed.save({"CLAUDE.md": "Unreviewed.\n"})
    assert proposed.files()["CLAUDE.md"] == b"Unreviewed.\n"


@local_only
def test_a_repository_on_disk_gets_its_review_branch_anew_too(unbound, repo):
    unbound.branch = unbound.api.put("/git", {"repo": str(repo.path), "review_paths": REVIEWED}).ok()["branch"]
    for path in ("CLAUDE.md", SKILL):
        unbound.save({path: EDITED})
        assert unbound.sync()["proposal"]["paths"] == [path]
        repo.merge(review_branch(unbound))

    assert (unbound.pull()["proposal"], own(unbound.files())) == (None, repo.files())


@local_only
def test_a_glob_that_names_nothing_is_pointed_out_once(unbound, repo):
    unbound.connect(repo, review_paths=["READ*.md", "CLAUD.md"])
    assert unbound.sync()["warnings"] == ["No file of main is at the review path CLAUD.md yet. Check the spelling."]
    assert unbound.sync()["warnings"] == []


@local_only
def test_a_cloned_skill_is_proposed_and_its_git_folder_is_named_once(reviewed):
    reviewed.save({SKILL: "Send it.\n", **{f".claude/skills/mail/.git/{name}": "x" for name in ("HEAD", "refs/a")}})
    synced = reviewed.sync()
    assert [each["path"] for each in synced["left_out"]] == [".claude/skills/mail/.git"]
    assert synced["proposal"]["paths"] == reviewed.pull()["proposal"]["paths"] == [SKILL]
