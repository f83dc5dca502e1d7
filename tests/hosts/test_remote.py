import os
from tempfile import TemporaryFile

import pytest

from agentkeep.errors import BadConfig, HostDenied, HostUnreachable, TooLarge
from agentkeep.git import packfile, unpacking
from agentkeep.hosts import remote
from agentkeep.hosts.local import init_bare
from agentkeep.hosts.opening import open_remote
from agentkeep.hosts.remote import FetchRequest, RefUpdate, RemoteRefs
from agentkeep.hosts.repository import Repository
from agentkeep.rules.hosts import Credential, host_of
from agentkeep.stores.settings import Settings
from tests.support.githost import token_in
from tests.support.hostedrepo import HostedRepo
from tests.support.loopback import Answer, LoopbackServer, dripping
from tests.support.mirrors import Branch
from tests.support.realgit import run_git

pytestmark = pytest.mark.local_only

TOKEN = "sesame-" + "4711" * 4


def connect(url, credential=None, silence=10, seconds=20):
    settings = Settings(one_machine=True, git_timeout_seconds=silence)
    return open_remote(Repository(url=url), credential, settings, seconds)


def fetch(source, tip):
    with TemporaryFile() as file:
        source.fetch(FetchRequest([tip], depth=1), file)


@pytest.fixture(params=["v2", "v0", "path"])
def url(request, host, repo):
    host.protocol_v2 = request.param == "v2"
    return str(repo.path) if request.param == "path" else repo.url


def test_only_the_exact_branches_are_listed_with_the_default(url, repo):
    repo.commit("main-2", {"a": "a"})

    assert connect(url).list_branches(["main", "absent"]) == RemoteRefs({"main": repo.head()}, "main")
    connect(url).check_writable()


@pytest.mark.parametrize("v2", [True, False])
def test_an_empty_repository_has_no_branches_and_names_its_default_if_it_can(host, v2):
    host.protocol_v2 = v2
    empty = host.create("acme/empty", default_branch="trunk")

    assert connect(empty.url).list_branches(["trunk"]) == RemoteRefs({}, "trunk" if v2 else None)


def test_a_push_moves_each_branch_only_from_where_it_was_expected(url, repo):
    first, second = repo.head(), repo.commit("main", {"a": "a"})
    for name in ("right", "stale", "taken"):
        repo.git("branch", name, first)
    updates = [
        RefUpdate("right", first, second),
        RefUpdate("new", None, second),
        RefUpdate("stale", second, second),
        RefUpdate("taken", None, second),
        RefUpdate("gone", first, second),
        RefUpdate("main/clash", None, second),
    ]

    refused = connect(url).push(updates, packfile.pack(0, []))

    assert sorted(refused) == ["gone", "main/clash", "stale", "taken"]
    assert [repo.head(update.branch) for update in updates] == [second, second, first, first, None, None]


def test_fetching_merging_and_pushing_work_over_every_transport(url, repo, hurried):
    branch, text = Branch(hurried, url), "".join(f"line {number}\n" for number in range(500))
    for number in range(3):
        repo.commit(branch.name, {"long.md": f"{number}\n{text}", "run": (0o100755, "x")})
    branch.refresh()
    assert len(branch.mirror.shallow) == 1
    for number in range(3):
        repo.commit(branch.name, {"long.md": f"{text}{number}\n"})
    repo.git("gc", "--quiet")
    branch.save({f"many/{number}.md": f"{number}" for number in range(150)})
    branch.push()
    branch.save({"run": "y"})

    assert branch.push() is None

    assert branch.files() == repo.files(branch.name)
    assert branch.files()["long.md"].endswith(b"499\n2\n")
    assert repo.modes(branch.name)["run"] == 0o100755
    repo.fsck()


@pytest.mark.parametrize("fault", [500, 503, "html", "empty", "cut"])
def test_a_broken_answer_never_looks_like_an_empty_repository(host, repo, fault):
    host.fail(fault)
    source, tip = connect(repo.url), repo.head()

    with pytest.raises(HostUnreachable):
        source.list_branches(["main"])
    with pytest.raises(HostUnreachable):
        fetch(source, tip)
    with pytest.raises(HostUnreachable):
        source.push([RefUpdate("new", None, tip)], packfile.pack(0, []))
    assert len(host.requests) == (5 if fault in (500, "empty") else 3)  # each read looks for another dialect, once


@pytest.mark.parametrize(
    ("status", "headers", "wait"),
    [
        (429, {"Retry-After": "17"}, 17),
        (403, {"Retry-After": "17"}, 17),
        (403, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "9999999999"}, 3600),
        (503, {"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}, 1),
        (429, {"Retry-After": "soon"}, 60),
        (429, {}, 60),
    ],
)
def test_a_rate_limit_says_how_long_to_wait(host, repo, status, headers, wait):
    host.fail(status, headers=headers)

    with pytest.raises(HostUnreachable) as raised:
        connect(repo.url).list_branches(["main"])

    assert raised.value.retry_after == wait


@pytest.mark.parametrize("status", [401, 403, 404])
def test_a_denial_needs_a_person_even_with_rate_limit_headers_that_have_room(host, repo, status):
    host.fail(status, headers={"X-RateLimit-Remaining": "4000", "X-RateLimit-Reset": "9999999999"})

    with pytest.raises(HostDenied, match=str(status)):
        connect(repo.url).list_branches(["main"])


def test_a_read_only_credential_is_found_out_without_pushing(host, repo):
    host.require_token(TOKEN, read_only=True)

    with pytest.raises(HostDenied, match="Write access"):
        connect(repo.url, Credential("mine", TOKEN, host_of(repo.url))).check_writable()


def test_a_credential_goes_only_to_its_own_host_and_follows_no_redirect(host, repo):
    connect(repo.url, Credential("mine", TOKEN, "github.com")).list_branches(["main"])
    host.fail("redirect")
    with pytest.raises(HostDenied, match=r"redirects to .*/moved/"):
        connect(repo.url, Credential("mine", TOKEN, host_of(repo.url))).list_branches(["main"])

    assert list(map(token_in, host.requests)) == [None, TOKEN]


def test_a_host_that_is_not_allowed_is_not_contacted(repo):
    with pytest.raises(BadConfig, match="may not be contacted"):
        open_remote(Repository(url=repo.url), None, Settings())


def test_a_host_that_echoes_the_credential_does_not_get_it_into_an_error():
    class Echo(LoopbackServer):
        def answer(self, request):
            return Answer(403, f"{request.authorization} {token_in(request)}".encode(), {"Content-Type": "text/plain"})

    with Echo() as echo, pytest.raises(HostDenied, match=r"\(Basic \[credential\] \[credential\]\)"):
        connect(f"{echo.url}/a.git", Credential("mine", TOKEN, host_of(echo.url))).list_branches(["main"])


def test_a_silent_host_times_out(host, repo):
    host.fail("hang")

    with pytest.raises(HostUnreachable, match="in time"):
        connect(repo.url, silence=0.2).list_branches(["main"])


@pytest.mark.parametrize(
    "opening", [b"HTTP/1.1 200 OK\r\nX-Slow: ", b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n"]
)
def test_a_host_that_drips_runs_into_the_time_limit(opening):
    with dripping(opening) as url, pytest.raises(HostUnreachable, match="in time"):
        connect(f"{url}/a.git", seconds=0.4).list_branches(["main"])


@pytest.mark.parametrize(
    ("module", "limit"),
    [(remote, "MAX_FETCH_BYTES"), (unpacking, "MAX_OBJECT_BYTES"), (unpacking, "MAX_UNPACKED_BYTES")],
)
def test_a_fetch_past_a_limit_is_refused_and_leaves_no_mirror(branch, repo, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 5000)
    repo.commit(branch.name, {"big": os.urandom(6000)})

    with pytest.raises(TooLarge, match="5,000"):
        branch.refresh()

    assert not branch.mirror.stored


def test_a_checked_out_branch_is_refused_and_the_others_are_not(tmp_path, repo, hurried):
    folder = tmp_path / "checkout"
    run_git(tmp_path, "clone", "--quiet", str(repo.path), str(folder))
    run_git(folder, "worktree", "add", "--quiet", "-b", "side", str(tmp_path / "side"))
    branches = [Branch(hurried, str(folder), name) for name in ("main", "side", "memory/notes")]
    for branch in branches:
        branch.refresh()
        branch.save({"a.md": "a"})

    assert branches[0].push() is None

    assert all("is checked out" in branch.mirror.trouble.reason for branch in branches[:2])
    assert run_git(folder, "show", "memory/notes:a.md").stdout == b"a"
    assert run_git(folder, "status", "--porcelain").stdout == b""


def test_a_lock_left_by_a_killed_process_does_not_stop_pushes_to_a_path(tmp_path, hurried):
    bare = HostedRepo("bare", "", tmp_path / "deep" / "bare.git")
    init_bare(bare.path)
    init_bare(bare.path)
    branch, lock = Branch(hurried, str(bare.path), "notes"), bare.path / "refs/heads/notes.lock"
    lock.touch()
    os.utime(lock, (0, 0))
    commit = branch.save({"a.md": "a"})

    assert branch.push() is None

    assert bare.head("notes") == commit
    bare.fsck()


def test_a_path_that_is_no_repository_is_an_error(tmp_path):
    with pytest.raises(HostDenied, match="not a git repository"):
        connect(str(tmp_path / "missing")).list_branches(["main"])
