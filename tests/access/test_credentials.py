"""No credential is said or stored anywhere, even when a host repeats it in every way that it can."""

import base64
import json
import logging
import secrets
from urllib.parse import urlsplit

import pytest
from cryptography.hazmat.primitives.serialization import load_ssh_private_key

from agentkeep.hosts.pktline import FLUSH, packets
from tests.support.api import Api
from tests.support.backends import published
from tests.support.githost import GitHost, token_in
from tests.support.github import push_webhook
from tests.support.loopback import Answer
from tests.support.mcp import rpc
from tests.support.memories import wire
from tests.support.populated import populate
from tests.support.signing import KeyPair, verified
from tests.support.synced import every_object
from tests.support.work import settle

pytestmark = pytest.mark.usefixtures("hub")

ECHOES = ["401", "500", "redirect", "error line", "default branch", "hook"]
REPORTS = ["", "/memories", "/memories/default/log", "/held", "/git/status", "/git/log", "/doctor", "/runs"]


class EchoingHost(GitHost):
    echo = None

    def answer(self, request):
        said = f"{token_in(request)}/{(request.authorization or '').removeprefix('Basic ')}"
        match self.echo:
            case "401" | "500":
                return Answer(int(self.echo), said.encode(), {"Content-Type": "text/plain"})
            case "redirect":
                return Answer(302, b"", {"Location": f"{self.url}/{said}"})
            case "error line":
                return Answer(200, packets(f"ERR {said}") + FLUSH)
            case "default branch" if b"command=ls-refs" in request.body:
                listed = super().answer(request).body.removesuffix(FLUSH)
                return Answer(200, listed + packets(f"unborn HEAD symref-target:refs/heads/{said}") + FLUSH)
        return super().answer(request)


@pytest.fixture
def host(tmp_path):
    with EchoingHost(tmp_path / "host") as running:
        yield running


@pytest.fixture
def seen(backend, caplog, monkeypatch):
    """Gives all that was answered, logged, published or written so far, with what has been replaced since."""
    caplog.set_level(logging.DEBUG, "agentkeep")
    answers, rows, request, transact = [], [], Api.request, backend.table.transact

    def answered(method):
        def send(self, path, data=None, /, **options):
            reply = request(self, method, path, data, **options)
            if not (path == "/api/tokens" and reply.status == 201):  # the one answer that shows a token
                answers.append((reply.headers, reply.body))
            assert reply.status != 500, reply.body
            return reply

        return send

    for method in ("GET", "POST", "PUT", "PATCH", "DELETE"):
        monkeypatch.setattr(Api, method.lower(), answered(method))
    monkeypatch.setattr(backend.table, "transact", lambda *writes: (rows.extend(writes), transact(*writes))[1])
    return lambda: {
        "answers": repr(answers),
        "rows": repr(rows),
        "log": caplog.text + repr([vars(record) for record in caplog.records]),
        "events": repr(published(backend)),
        "objects": repr([backend.objects.get(each.key) for each in backend.objects.scan("")]),
    }


def leaks(places, *credentials):
    basic = [base64.b64encode(f"x-access-token:{each}".encode()).decode() for each in credentials]
    return [
        (place, text[max(text.find(secret) - 200, 0) : text.find(secret)])
        for place, text in places.items()
        for secret in (*credentials, *basic)
        if secret in text
    ]


@pytest.mark.parametrize("echo", ECHOES)
@pytest.mark.local_only
def test_a_host_cannot_get_the_credential_into_anything(api, backend, host, hub, seen, echo):
    pat, owner = secrets.token_hex(20), api.as_role("user", "ada")
    hub.add_user("acme", pat)
    repo = hub.create(files={"README.md": "Notes.\n"})
    owner.put("/api/github-pat", {"pat": pat}, key="one").ok()
    scout = populate(owner, repo)
    agent, asked = scout.api, len(host.requests)

    host.echo = echo
    if echo == "hook":
        repo.reject(f"{pat} may not push")
    agent.get("/memories/default")
    agent.post("/memories/default/commits", {"base": scout.commit, "files": wire({"more.md": "More.\n"})}).ok()
    agent.put("/files", b"More.\n", path="more.md").ok()
    agent.post("/git/sync", key="two")
    owner.post("/mcp", rpc("tools/call", name="git_pull", arguments={"agent_name": "scout"})).ok()
    owner.agent("second").put("/git", {"repo": repo.url, "mode": "source"})
    hub.answer_next(Answer(403, json.dumps({"message": f"{pat} is refused"}).encode()))
    owner.agent("third").post("/git/initialize", {"repo_owner": "acme", "repo_name": "other"})
    settle(backend)
    for report in REPORTS:
        assert agent.get(report).status in (200, 424)

    assert {token_in(request) for request in host.requests[asked:]} == {pat}
    assert leaks(seen() | {"git": repr(every_object(repo))}, pat, owner.token, api.token) == []


@pytest.mark.slow
def test_a_signing_key_is_nowhere_but_in_the_secret_store(api, backend, repo, seen):
    key, owner = KeyPair().trusted_by(repo), api.as_role("user", "ada")
    for _ in range(2):
        owner.put("/api/signing-key", key.body, key="one").ok()
    for mistake in (
        {"private_key": key.private[:-40]},
        {"name": key.private},
        {"email": key.private},
        {"pat": key.private},
    ):
        owner.put("/api/signing-key", key.body | mistake, key="two").refused(400)
    owner.get("/api/signing-key").ok()
    agent = populate(owner, repo).api
    assert agent.post("/data/export").status == 200
    settle(backend)
    for report in REPORTS:
        assert agent.get(report).status in (200, 424)
    assert verified(repo, "--all")

    seed = load_ssh_private_key(key.private.encode(), None).private_bytes_raw()
    encoded = [base64.b64encode(seed[skip : skip + 27]).decode() for skip in range(3)]  # at any offset in a file
    assert any(each in key.private.replace("\n", "") for each in encoded)
    places = seen() | {"git": repr(every_object(repo))}
    places = {place: text.replace("\\", "").replace("n", "") for place, text in places.items()}  # joins wrapped lines
    forms = [each.replace("\\", "").replace("n", "") for each in (*encoded, seed.hex(), repr(seed)[2:-1])]
    assert leaks(places, *forms) == []


@pytest.mark.slow
@pytest.mark.parametrize("echo", ["401", "error line", "api"])
def test_an_apps_key_and_tokens_are_nowhere_but_in_the_secret_store(api, backend, host, hub, seen, echo):
    repo, app, owner = hub.create(files={"README.md": "Notes.\n"}), hub.add_app(), api.as_role("user", "ada")
    key, pat, mistyped = app.body["private_key"], secrets.token_hex(20), secrets.token_hex(20)
    for _ in range(2):
        owner.put("/api/github-app", app.body, key="one").ok()
    for mistake in ({"private_key": key[:-60]}, {"app_id": key}, {"host": key}, {"check": {"repo": key}}):
        assert owner.put("/api/github-app", app.body | mistake, key="two").status in (400, 422)
    agent = populate(owner, repo).api
    agent.put("/github-pat", {"pat": pat, "host": "git.example.com"}, key="three").ok()
    assert agent.post("/data/export").status == 200

    host.echo = echo
    if echo == "api":
        hub.answer = lambda request: Answer(401, json.dumps({"message": request.authorization}).encode())
    owner.put("/api/github-app", app.body | {"check": {}}, key="four").refused(424, "check_failed")
    owner.put("/api/github-pat", {"pat": mistyped, "check": {}}, key="five").refused(424, "check_failed")
    agent.post("/git/sync", key="six")
    settle(backend)
    for report in REPORTS:
        assert agent.get(report).status in (200, 424)
    assert len(owner.get("/api/credentials").ok()["credentials"]) == 2

    sent = {token_in(request) for request in hub.requests} - {None}
    assert hub.issued
    assert any(each.count(".") == 2 for each in sent)
    hidden = (*key.splitlines()[1:-2], *hub.issued, *sent, pat, mistyped)
    assert leaks(seen() | {"git": repr(every_object(repo))}, *hidden) == []


def test_a_credential_in_the_wrong_place_is_not_repeated(api, backend, host, hub, seen):
    pat, signing, wrong = (secrets.token_hex(20) for _ in range(3))
    hub.add_user("acme", pat)
    repo = hub.create()
    api.put("/api/platform", {"pat": pat, "webhook_secret": signing}, key="one").ok()
    api.put("/api/platform", {"grants": [{"owner": "ada", "repo": repo.url, "branch_prefix": ""}]}).ok()
    owner = api.as_role("user", "ada")
    scout = populate(owner, repo)
    own = owner.post("/api/tokens", {"role": "agent", "name": "scout", "agent": "scout"}, key="two").ok()["token"]
    with_login = repo.url.replace("//", f"//x-access-token:{pat}@")
    body, headers = push_webhook(signing, repo, "memory/default")

    refused = [
        Api(api.url, wrong).get("/api/agents"),
        Api(api.url, None).get("/api/agents", token=own),
        owner.get("/api/agents", token=own),
        owner.put("/api/github-pat", {"pat": f"{pat} and more"}),
        owner.put("/api/github-pat", {"token": pat}),
        owner.put("/api/github-pat", f'{{"pat": "{pat}'.encode()),
        owner.post("/api/agents", {"name": "second", "repo": with_login}),
        scout.api.put("/git", {"repo": f"{repo.url}?access_token={pat}"}),
        scout.api.put("/workflow", f"---\ntools:\n  repo-memory:\n    target-repo: {with_login}\n---\n".encode()),
        scout.api.post("/memories/default/commits", {"base": scout.commit, "files": wire({"a.md": f"Use {own}\n"})}),
        scout.api.post("/memories/default/commits", {"base": None, "files": wire({"a.md": "A"}), "message": own}),
        scout.api.post("/memories/default/commits", {"base": None, "files": wire({f"{own}.md": "A"})}),
        Api(api.url, None).post("/api/webhooks/github", body + b" ", headers=headers),
    ]
    held = {"base": None, "files": wire({"a.md": f"Use {own}\n"}), "memory": "default", "reason": "Refused."}
    scout.api.put("/held/with-a-token", held).ok()
    Api(api.url, None).post("/api/webhooks/github", body, headers=headers).ok()
    settle(backend)
    for path in ("/api/platform", "/api/tokens", "/api/doctor", "/api/whoami", "/api/agents/scout/held/with-a-token"):
        api.get(path).ok()

    assert [reply.body for reply in refused if reply.status < 400] == []
    assert leaks(seen() | {"git": repr(every_object(repo))}, pat, signing, wrong, own, owner.token, api.token) == []


@pytest.mark.local_only
def test_a_credential_goes_only_to_the_host_that_it_was_stored_for(api, host, tmp_path):
    pat = secrets.token_hex(20)
    api.put("/api/github-pat", {"pat": pat, "host": urlsplit(host.url).netloc}).ok()
    with GitHost(tmp_path / "other") as other:
        populate(api, other.create())
        assert {request.authorization for request in other.requests} == {None}
