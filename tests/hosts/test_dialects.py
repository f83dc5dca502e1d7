"""Hosts that are not a current git: dulwich's real server, and stand-ins for the habits of JGit and GitLab."""

import io
import threading
from dataclasses import replace
from wsgiref.simple_server import WSGIRequestHandler, make_server

import pytest
from dulwich.repo import Repo
from dulwich.server import DictBackend
from dulwich.web import make_wsgi_chain

from agentkeep.errors import HostDenied, HostUnreachable
from agentkeep.git import packfile
from agentkeep.hosts.opening import open_remote
from agentkeep.hosts.pktline import FLUSH, packets
from agentkeep.hosts.remote import RefUpdate
from agentkeep.hosts.repository import Repository
from agentkeep.rules.hosts import Credential, host_of
from agentkeep.stores.settings import Settings
from tests.support.githost import GitHost, token_in
from tests.support.loopback import Answer
from tests.support.memories import Memory
from tests.support.synced import SyncedAgent

pytestmark = pytest.mark.local_only
BRANCH, TOKEN = "memory/notes", "sesame-" + "4711" * 4


class OddHost(GitHost):
    habit = None
    redirects_to = "{url}{path}"

    def answer(self, request):
        match self.habit:
            case 400 | 500 if b"command=" in request.body:
                return Answer(self.habit)
            case "JGit" if b"unborn" in request.body:
                return Answer(200, packets("ERR unexpected unborn"))
            case "JGit" if request.method == "GET" and request.headers["Git-Protocol"]:
                return Answer(200, packets("version 2", "ls-refs", "fetch=shallow") + FLUSH)
            case "GitLab" if ".git/" not in request.path:
                path = request.path.replace("/info/refs", ".git/info/refs")
                moved = Answer(301, b"", {"Location": self.redirects_to.format(url=self.url, path=path)})
                return moved if request.method == "GET" else Answer(404)
            case "takes both" if ".git/" not in request.path:
                return super().answer(replace(request, path=request.path.replace("notes/", "notes.git/", 1)))
        return super().answer(request)


@pytest.fixture
def host(tmp_path):
    with OddHost(tmp_path / "host") as running:
        yield running


@pytest.fixture
def dulwich_url(repo):
    class Quiet(WSGIRequestHandler):
        def log_message(self, *_):
            pass

        def get_stderr(self):
            return io.StringIO()

    with Repo(str(repo.path)) as served:
        application = make_wsgi_chain(DictBackend({"/notes.git": served, b"/notes.git": served}))
        with make_server("127.0.0.1", 0, application, handler_class=Quiet) as server:
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            yield f"http://127.0.0.1:{server.server_port}/notes.git"
            server.shutdown()


@pytest.fixture(
    params=["dulwich", *(pytest.param(each, marks=pytest.mark.slow) for each in (400, 500, "JGit", "GitLab"))]
)
def url(request, host, repo):
    if request.param == "dulwich":
        return request.getfixturevalue("dulwich_url")
    host.habit, host.protocol_v2 = request.param, request.param not in (400, 500)
    return repo.url.removesuffix(".git") if request.param == "GitLab" else repo.url


def connect(url):
    return open_remote(Repository(url=url), Credential("mine", TOKEN, host_of(url)), Settings(one_machine=True))


def test_a_memory_with_a_history_is_fetched_merged_and_pushed(url, api, repo):
    for number in range(3):
        repo.commit(BRANCH, {f"{BRANCH}/count.md": f"{number}\n"})
    memory = Memory(api, url, branch_name=BRANCH)
    base = memory.head()
    for number in range(2):
        repo.commit(BRANCH, {f"{BRANCH}/theirs.md": f"{number}\n"})
    assert memory.send({"ours.md": "Ours\n"}, base, wait="push").ok()["push"]["state"] == "pushed"
    assert memory.texts() == {"count.md": "2\n", "theirs.md": "1\n", "ours.md": "Ours\n"}
    assert {each["id"] for each in memory.get("/log").ok()["commits"]} == {each.id for each in repo.log(BRANCH)}


@pytest.mark.slow
def test_git_sync_follows_a_long_history(url, api, backend, repo):
    for number in range(40):
        repo.commit("main", {"count.md": f"{number}\n"})
    agent = SyncedAgent(backend, api).connect(replace(repo, url=url))
    for commits in (0, 1, 3, 40):
        for number in range(commits):
            repo.commit("main", {"count.md": f"{number} of {commits}\n"})
        agent.save({"ours.md": f"{commits}\n"})
        assert agent.sync()["state"] == "green"
        assert repo.files(agent.branch) == agent.files()
        assert agent.files()["count.md"] == repo.files()["count.md"]


@pytest.mark.parametrize("suffix", [".git", ""])
def test_an_ordinary_host_gets_one_request_for_each_call(host, repo, suffix):
    host.habit = "takes both"
    remote = connect(repo.url.removesuffix(".git") + suffix)
    assert remote.list_branches(["main"]).tips == {"main": repo.head()}
    assert remote.push([RefUpdate("new", None, repo.head())], packfile.pack(0, [])) == {}
    assert [request.method for request in host.requests] == ["POST", "POST"]


def test_one_failure_of_a_current_host_is_not_taken_for_a_dialect(host, repo):
    host.fail(500, times=1)
    remote = connect(repo.url)
    with pytest.raises(HostUnreachable, match="500"):
        remote.list_branches(["main"])
    remote.list_branches(["main"])
    assert b"command=ls-refs" in host.requests[-1].body


@pytest.mark.parametrize("target", ["{other}{{path}}", "{{url}}/moved{{path}}", "http://[{{path}}"])
def test_no_redirect_is_followed_but_to_the_same_url_with_git(host, repo, tmp_path, target):
    with GitHost(tmp_path / "other") as other:
        host.habit, host.redirects_to = "GitLab", target.format(other=other.url)
        remote = connect(repo.url.removesuffix(".git"))
        with pytest.raises(HostDenied, match="redirects to"):
            remote.list_branches(["main"])
        with pytest.raises(HostDenied, match="redirects to"):
            remote.push([RefUpdate("new", None, repo.head())], packfile.pack(0, []))
    assert other.requests == []
    assert [(token_in(each), ".git/" in each.path) for each in host.requests] == [(TOKEN, False)] * 4


@pytest.mark.parametrize("fault", [400, 405, 407, 451, 501, "html", 408, 500, 502, 503, "cut", "empty"])
def test_only_what_may_pass_says_to_try_again(host, repo, fault):
    host.fail(fault)
    with pytest.raises(HostUnreachable) as raised:
        connect(repo.url).list_branches(["main"])
    assert ("Try again later" in raised.value.detail) == (fault in (408, 500, 502, 503, "cut", "empty"))
