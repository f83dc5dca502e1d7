import pytest

from tests.support.synced import own

NOTES = {"repo_owner": "acme", "repo_name": "notes"}


@pytest.fixture(autouse=True)
def hub(hub):
    hub.add_user("dana", "danas-token", organisations=["acme"])
    return hub


@pytest.fixture
def fresh(unbound):
    unbound.api.put("/github-pat", {"pat": "danas-token"}).ok()
    unbound.save({"a.md": "a\n"})
    return unbound


@pytest.mark.parametrize("owner", ["dana", "acme"])
def test_it_creates_a_private_repository_and_is_safe_to_repeat(fresh, hub, host, owner):
    asked = {"repo_owner": owner, "repo_name": "notes", "description": "Scout's home"}
    first, second = (fresh.api.post("/git/initialize", asked).ok() for _ in range(2))

    repo, settings = host.repo(f"{owner}/notes"), hub.repo_settings(f"{owner}/notes")
    assert (first["created"], second["created"], second["commit"]) == (True, False, first["commit"])
    assert (settings.private, settings.description, first["state"]) == (True, "Scout's home", "green")
    assert own(repo.files(first["branch"])) == {"a.md": b"a\n"}
    assert (repo.log(first["branch"])[0].parents, repo.files("main")) == ([repo.head("main")], {})
    repo.fsck()


@pytest.mark.parametrize("files", [None, {"README.md": b"hello\n"}])
@pytest.mark.local_only
def test_it_uses_a_repository_that_is_empty_or_has_files(fresh, hub, files):
    repo = hub.create(files=files, default_branch="trunk")
    synced = fresh.api.post("/git/initialize", NOTES | {"create_repo": False}).ok()
    assert own(repo.files(synced["branch"])) == {"a.md": b"a\n", **(files or {})}
    assert (fresh.status()["source_branch"], len(repo.log("trunk"))) == ("trunk", 1)


@pytest.mark.local_only
def test_a_public_repository_is_used_only_if_that_is_asked_for(fresh, hub):
    repo = hub.create(files={"README.md": "hello\n"}, private=False)
    fresh.api.post("/git/initialize", NOTES).refused(409, "repo_public")
    assert repo.branches() == ["main"]
    assert fresh.api.post("/git/initialize", NOTES | {"private": False}).ok()["pushed"]


@pytest.mark.local_only
def test_githubs_refusals_are_passed_on_and_a_retry_completes(fresh, hub):
    fresh.api.post("/git/initialize", NOTES | {"create_repo": False}).refused(404, "repo_not_found")
    fresh.api.post("/git/initialize", NOTES | {"repo_owner": "strangers"}).refused(424)
    hub.throttle_next(429, retry_after=30)
    assert "30 seconds" in fresh.api.post("/git/initialize", NOTES).refused(502, "rate_limited")["detail"]
    hub.answer_next("lose-answer", method="POST")
    fresh.api.post("/git/initialize", NOTES).refused(502)
    assert not fresh.status()["connected"]

    assert fresh.api.post("/git/initialize", NOTES).ok()["state"] == "green"
    fresh.api.post("/git/initialize", NOTES | {"repo_name": "second"}).refused(409, "already_connected")
