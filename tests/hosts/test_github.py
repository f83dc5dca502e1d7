"""The GitHub client, against a stand-in on loopback."""

import json
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest

from agentkeep.errors import BadConfig, HostDenied, HostUnreachable, Invalid
from agentkeep.hosts.github import GitHub, RepositoryInfo, signature_matches
from agentkeep.hosts.github_api import MAX_ANSWER_BYTES
from agentkeep.hosts.rate_limits import MAX_WAIT_SECONDS
from tests.support.github import push_webhook
from tests.support.loopback import Answer, dripping
from tests.support.realgit import run_git

TOKEN = "token-of-dev"


@pytest.fixture
def hub(hub):
    hub.add_user("Dev", TOKEN, organisations=["acme"])
    return hub


@pytest.fixture
def github(hub):
    return client(hub, TOKEN)


def client(hub, token):
    return GitHub(hub.settings["github_api_url"] + "/", token, timeout=10)


def test_a_repository_is_described(hub, github):
    hub.create("acme/notes", default_branch="trunk")
    hub.create("other/open", private=False)
    assert github.repository("acme/notes") == RepositoryInfo(private=True, default_branch="trunk")
    public = RepositoryInfo(private=False, default_branch="main")
    assert github.repository("other/open") == client(hub, None).repository("other/open") == public
    assert hub.requests[-1].authorization is None


def test_a_missing_or_hidden_repository_is_none(hub, github):
    hub.create("other/secret")
    assert (github.repository("acme/missing"), github.repository("other/secret")) == (None, None)


@pytest.mark.parametrize(("owner", "route"), [("dev", "/user/repos"), ("acme", "/orgs/acme/repos")])
def test_a_private_repository_is_created_once_and_can_be_cloned(hub, github, tmp_path, owner, route):
    info = RepositoryInfo(private=True, default_branch="main")
    assert github.ensure_repository(owner, "notes") == (info, True)
    assert github.ensure_repository(owner, "notes") == (info, False)
    assert [request.path for request in hub.requests if request.method == "POST"] == [f"/api/v3{route}"]
    run_git(tmp_path, "clone", hub.host.repo(f"{owner}/notes").url.replace("//", f"//x:{TOKEN}@"))


def test_an_app_creates_in_its_organisation(hub):
    hub.add_user(None, "app", organisations=["acme"])
    info, created = client(hub, "app").ensure_repository("acme", "notes", private=False)
    assert (info.private, created) == (False, True)


def test_a_description_is_cut_to_what_github_takes(hub, github):
    github.ensure_repository("acme", "notes", description="Two\r\nlines é " + "x" * 400)
    assert hub.repo_settings("acme/notes").description == "Two lines é " + "x" * 338


def test_the_loser_of_a_race_gets_the_winners_repository(hub, github):
    hub.create("acme/notes")
    hub.answer_next(Answer(404, b'{"message": "Not Found"}'))
    assert github.ensure_repository("acme", "notes") == (github.repository("acme/notes"), False)
    assert [request.method for request in hub.requests].count("POST") == 1


def test_of_many_callers_exactly_one_creates(github):
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: github.ensure_repository("acme", "notes"), range(8)))
    assert sorted(created for _, created in results) == [False] * 7 + [True]


def test_creating_can_be_repeated_after_its_answer_was_lost(hub, github):
    hub.answer_next("lose-answer", method="POST")
    with pytest.raises(HostUnreachable, match="did not answer"):
        github.ensure_repository("acme", "notes")
    assert github.ensure_repository("acme", "notes")[1] is False


@pytest.mark.parametrize(
    ("token", "owner", "name", "words"),
    [
        (None, "acme", "new", "needs a GitHub token"),
        ("wrong", "acme", "new", "did not accept the token .Bad credentials"),
        ("reader", "acme", "new", "not accessible by personal access token.*create the repository by hand"),
        (TOKEN, "rival", "new", "need admin access"),
        (TOKEN, "somebody", "new", "somebody must be the token's own account"),
        (TOKEN, "acme", "hidden", "already exists.*cannot see it"),
        (TOKEN, "acme", "renamed", "Use its new name"),
    ],
)
def test_a_refusal_gives_githubs_reason_and_the_fix(hub, token, owner, name, words):
    hub.add_user("reader", "reader", organisations=["acme", "rival"], read_only=True)
    hub.create("acme/hidden", hidden_from={TOKEN})
    hub.create("acme/renamed", renamed=True)
    with pytest.raises(HostDenied, match=words):
        client(hub, token).ensure_repository(owner, name)
    assert not hub.host.repo(f"{owner}/new").path.exists()


def test_the_primary_rate_limit_says_when_it_resets(hub, github):
    hub.exhaust_rate_limit(900)
    with pytest.raises(HostUnreachable, match="rate limit") as raised:
        github.repository("acme/notes")
    assert 840 < raised.value.retry_after <= 900


@pytest.mark.parametrize("status", [403, 429])
@pytest.mark.parametrize(("header", "wait"), [(17, 17), (None, 60), ("soon", 60), (10**9, MAX_WAIT_SECONDS)])
def test_a_secondary_rate_limit_is_not_a_denial(hub, github, status, header, wait):
    hub.throttle_next(status, retry_after=header, method="POST")
    with pytest.raises(HostUnreachable) as raised:
        github.ensure_repository("acme", "notes")
    assert (raised.value.code, raised.value.retry_after) == ("rate_limited", wait)
    assert github.ensure_repository("acme", "notes")[1]


@pytest.mark.parametrize(
    "answer",
    [
        pytest.param(Answer(502, b"<html>Bad gateway"), id="down"),
        pytest.param(Answer(200, b"<html>Sign in"), id="html"),
        pytest.param(Answer(404, b"<html>No such page"), id="html 404"),
        pytest.param(Answer(200, b""), id="empty"),
        pytest.param(Answer(200, b'{"private": "no"}'), id="other json"),
        pytest.param(Answer(404, b'{"message": "Not Found"}', cut=True), id="cut"),
        pytest.param(Answer(404, b" " * MAX_ANSWER_BYTES + b"{}"), id="huge"),
    ],
)
def test_a_broken_answer_never_looks_like_a_missing_repository(hub, github, answer):
    hub.answer_next(answer)
    with pytest.raises(HostUnreachable):
        github.repository("acme/notes")
    assert len(hub.requests) == 1


def test_a_wrong_api_url_names_the_setting(hub):
    with pytest.raises(HostUnreachable, match="AGENTKEEP_GITHUB_API_URL"):
        GitHub(hub.url, TOKEN, timeout=10).repository("acme/notes")


def test_a_silent_host_times_out(host):
    host.fail("hang")
    with pytest.raises(HostUnreachable, match="Timeout"):
        GitHub(host.url, TOKEN, timeout=0.05).repository("acme/notes")


@pytest.mark.parametrize(
    "opening", [b"HTTP/1.1 200 OK\r\nX-Slow: ", b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n"]
)
def test_an_answer_that_drips_runs_into_the_time_limit(opening):
    with dripping(opening) as url, pytest.raises(HostUnreachable, match="Timeout"):
        GitHub(url, TOKEN, timeout=0.4).repository("acme/notes")


@pytest.mark.parametrize("status", [403, 429, 503])
def test_a_retry_after_that_is_a_date_is_obeyed(hub, github, status):
    hub.throttle_next(status, retry_after=formatdate(time.time() + 900, usegmt=True))
    with pytest.raises(HostUnreachable) as raised:
        github.repository("acme/notes")
    assert 840 < raised.value.retry_after <= 900


def test_a_redirect_is_not_followed(host, hub, github):
    hub.answer_next(Answer(307, b"{}", {"Location": f"{host.url}/elsewhere"}))
    with pytest.raises(HostDenied, match="307"):
        github.repository("acme/notes")
    assert host.requests == []


@pytest.mark.parametrize("status", [401, 403, 500])
def test_an_error_never_repeats_the_token(hub, github, status):
    hub.answer_next(Answer(status, json.dumps({"message": f"No {TOKEN}", "errors": [TOKEN]}).encode()))
    with pytest.raises((HostDenied, HostUnreachable), match=r"No \[token\]") as raised:
        github.repository("acme/notes")
    assert TOKEN not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("odd", ["\n", " x", "é"])
def test_a_mangled_token_is_refused_without_being_shown(hub, odd):
    with pytest.raises(BadConfig, match="Store it again") as raised:
        client(hub, TOKEN + odd)
    assert TOKEN not in str(raised.value)


@pytest.mark.parametrize("name", ["", "..", "a/b", "a b", "a?x=1", "é", "a\n", "notes.git", "n" * 101])
def test_a_bad_name_is_refused_before_any_request(hub, github, name):
    with pytest.raises(Invalid, match="no GitHub repository name"):
        github.ensure_repository("acme", name)
    assert hub.requests == []


def test_only_the_right_secret_over_the_same_body_signs_a_webhook(hub):
    body, headers = push_webhook("sécret", hub.create(files={"a": "a"}), "main")
    signature = headers["X-Hub-Signature-256"]
    assert signature_matches("sécret", body, signature)
    assert not signature_matches("other", body, signature)
    assert not signature_matches("sécret", body + b"\n", signature)
    for header in (None, "", "sha256=", "sha256=é", signature[:-1], signature.removeprefix("sha256=")):
        assert not signature_matches("sécret", body, header)


def test_an_empty_secret_signs_nothing(hub):
    body, headers = push_webhook("", hub.create(), "main")
    assert not signature_matches("", body, headers["X-Hub-Signature-256"])
