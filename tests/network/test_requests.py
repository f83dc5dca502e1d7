"""Proxies, certificates, time limits and `Retry-After`, for the client, a git host and GitHub's API alike."""

import base64
import re
import select
import socket
import socketserver
import ssl
import subprocess
import threading
import time
import traceback
from contextlib import closing, suppress
from http.client import parse_headers

import pytest

from agentkeep import network
from agentkeep.client import transport
from agentkeep.client.transport import Transport
from agentkeep.errors import Unavailable
from agentkeep.hosts.github import GitHub
from agentkeep.hosts.opening import open_remote
from agentkeep.hosts.repository import Repository
from agentkeep.stores.settings import Settings
from tests.support.loopback import Answer, LoopbackServer, dripping

PASSWORD = "open" + "@sesame"
NOON = "Wed, 21 Oct 2015 12:00:00 GMT"


class Origin(LoopbackServer):
    """Answers each of the three callers with the least that satisfies it."""

    def answer(self, request):
        if request.path.endswith("git-upload-pack"):
            return Answer(200, b"0000")
        return Answer(404 if request.path.startswith("/repos/") else 200, b"{}")


class Tunnel(socketserver.StreamRequestHandler):
    """A proxy's CONNECT, which leads only to the test's own origin."""

    def handle(self):
        self.rfile.readline()
        self.server.logins.append(parse_headers(self.rfile)["Proxy-Authorization"])
        with socket.create_connection(self.server.origin) as upstream, suppress(OSError):
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {self.connection: upstream, upstream: self.connection}
            while (ready := select.select(list(other), [], [], 5)[0]) and (data := ready[0].recv(2**16)):
                other[ready[0]].sendall(data)


def as_client(url):
    with closing(Transport(url, "token", patience=0)) as client:
        client.json("GET", "/api/whoami")
        client.download("/presigned")


def as_git(url):
    open_remote(Repository(url=f"{url}/a.git"), None, Settings(one_machine=True)).list_branches(["main"])


def as_github(url):
    GitHub(url, None, timeout=10).repository("acme/notes")


def lasting_failure(call, url):
    with pytest.raises(Unavailable) as raised:
        call(url)
    assert "again" not in raised.value.detail
    return raised.value.detail


@pytest.fixture(params=[as_client, as_git, as_github])
def call(request, monkeypatch):
    for name in ("HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy", "GIT_SSL_CAINFO"):
        monkeypatch.delenv(name, raising=False)
    return request.param


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    options = "-x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", "req", *options.split()], cwd=folder, check=True, capture_output=True)
    return folder / "cert", folder / "key"


@pytest.fixture
def origin(certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate[0]))
    server = Origin()
    server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.tls.load_cert_chain(*certificate)
    with server:
        yield server


@pytest.fixture
def proxy(origin):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        server.daemon_threads, server.logins = True, []
        server.origin = "127.0.0.1", int(origin.url.rpartition(":")[2])
        server.address = f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("variable", ["HTTPS_PROXY", "https_proxy"])
@pytest.mark.parametrize("scheme", ["http://", ""])
@pytest.mark.parametrize("login", [f"me:{PASSWORD.replace('@', '%40')}@", ""], ids=["login", "open"])
def test_a_proxy_is_used_however_it_is_spelt(call, origin, proxy, monkeypatch, variable, scheme, login):
    monkeypatch.setenv(variable, scheme + login + proxy.address)
    call(origin.url)
    assert proxy.logins == [f"Basic {base64.b64encode(f'me:{PASSWORD}'.encode()).decode()}" if login else None]
    assert {request.headers["Proxy-Authorization"] for request in origin.requests} == {None}


@pytest.mark.parametrize("no_proxy", ["127.0.0.1", "other.test, 127.0.0.1", "*"])
def test_no_proxy_exempts_a_host(call, origin, proxy, monkeypatch, no_proxy):
    monkeypatch.setenv("HTTPS_PROXY", proxy.address)
    monkeypatch.setenv("NO_PROXY", no_proxy)
    call(origin.url)
    assert proxy.logins == []


def test_plain_http_takes_no_proxy(call, proxy, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", proxy.address)
    with Origin() as plain:
        call(plain.url)
    assert proxy.logins == []


@pytest.mark.parametrize("spelling", ["socks5://me:{}@127.0.0.1:1", "http://me:{}@127.0.0.1:port"])
def test_a_proxy_that_cannot_be_used_is_an_error_that_hides_its_password(call, origin, monkeypatch, spelling):
    monkeypatch.setenv("HTTPS_PROXY", spelling.format(PASSWORD))
    with pytest.raises(Unavailable) as raised:
        call(origin.url)
    assert "HTTPS_PROXY must look like" in raised.value.detail
    assert "sesame" not in "".join(traceback.format_exception(raised.value))
    assert origin.requests == []


def test_a_certificate_that_nobody_vouches_for_is_refused(call, origin, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    assert "SSL_CERT_FILE" in lasting_failure(call, origin.url)
    assert origin.requests == []


@pytest.mark.parametrize("call", [as_git, as_github], indirect=True)
@pytest.mark.parametrize("form", ["GIT_SSL_CAINFO", "path", "text", "one line"])
def test_a_git_hosts_authority_can_be_added(call, origin, certificate, monkeypatch, form):
    monkeypatch.delenv("SSL_CERT_FILE")
    assert re.search("GIT_SSL_CAINFO.*GitCaBundle", lasting_failure(call, origin.url))
    text = certificate[0].read_text()
    bundle = {"text": f"Our root\n{text}{text}", "one line": text.replace("\n", " ")}.get(form, str(certificate[0]))
    monkeypatch.setenv(form if form.isupper() else "AGENTKEEP_GIT_CA_BUNDLE", bundle)
    call(origin.url)
    assert len(origin.requests) == 1
    assert "mismatch" in lasting_failure(call, origin.url.replace("127.0.0.1", "localhost"))
    lasting_failure(as_client, origin.url)


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "GIT_SSL_CAINFO"])
def test_a_bundle_that_cannot_be_read_is_named(origin, monkeypatch, tmp_path, variable):
    monkeypatch.delenv("SSL_CERT_FILE")
    monkeypatch.setenv(variable, str(tmp_path / "missing.pem"))
    assert f"{variable} is set, but" in lasting_failure(as_git, origin.url)


def test_a_bundle_that_cannot_be_read_stops_no_trusted_host(origin, monkeypatch, tmp_path):
    monkeypatch.setenv("GIT_SSL_CAINFO", str(tmp_path))
    as_git(origin.url)
    assert len(origin.requests) == 1


def test_a_proxy_that_wants_a_login_is_named(call, monkeypatch):
    with dripping(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n") as url:
        monkeypatch.setenv("HTTPS_PROXY", url)
        assert re.search("407.*HTTPS_PROXY", lasting_failure(call, url.replace("http", "https")))


def test_a_port_without_tls_is_named(call):
    with dripping(b"HTTP/1.1 400 Bad Request\r\n\r\n") as url:
        assert "does not speak TLS" in lasting_failure(call, url.replace("http", "https"))


@pytest.mark.parametrize("drops", [500, 5], ids=["drips", "falls silent"])
def test_the_client_gives_up_at_its_deadline(monkeypatch, drops):
    monkeypatch.setattr(transport, "MAX_REQUEST_SECONDS", 0.4)
    started = time.monotonic()
    with (
        dripping(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n", drops) as url,
        pytest.raises(Unavailable, match="timed out"),
    ):
        as_client(url)
    assert time.monotonic() - started < 8


def test_a_presigned_transfer_has_no_deadline(monkeypatch):
    monkeypatch.setattr(transport, "MAX_REQUEST_SECONDS", 0.05)
    with dripping(b"HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\n", 10) as url:
        assert Transport(url, "token", patience=0).download("/presigned") == b"f" * 10


@pytest.mark.parametrize(
    ("stated", "seconds"),
    [
        ("17", 17),
        ("0", 0),
        ("Wed, 21 Oct 2015 12:01:30 GMT", 90),
        ("Wednesday, 21-Oct-15 12:01:30 GMT", 90),
        ("Wed Oct 21 12:01:30 2015", 90),
        ("Wed, 21 Oct 2015 11:00:00 GMT", 1),
        ("Wed, 21 Oct 99999 11:00:00 GMT", None),
        ("-5", None),
        ("inf", None),
        ("", None),
    ],
)
def test_retry_after_is_seconds_or_a_date_on_the_servers_clock(stated, seconds):
    assert network.retry_after({"Retry-After": stated, "Date": NOON}) == seconds
