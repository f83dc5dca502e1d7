"""The real client, wired to a function in place of a socket."""

import io
from urllib.parse import unquote, urlsplit

import urllib3

from agentkeep.client.client import Client
from agentkeep.client.transport import Transport

URL = "http://127.0.0.1:9"
BAD_GATEWAY = 502, {"Content-Type": "application/json"}, b'{"message": "Internal server error"}'


def client_of(process, token, home, serve):
    """`serve(request)` answers with a status, headers and a body."""
    transport = Transport(URL, token)
    transport._pool._manager = _Pool(process, serve)
    return Client(transport, home)


def answer_of(application, request):
    """What a WSGI application says to a request."""
    method, url, headers, body = request
    environ = {f"HTTP_{name.upper().replace('-', '_')}": value for name, value in headers.items()}
    environ |= {
        "REQUEST_METHOD": method,
        "PATH_INFO": unquote(url.path, "latin-1"),
        "QUERY_STRING": url.query,
        "CONTENT_TYPE": headers.get("Content-Type", ""),
        "CONTENT_LENGTH": str(len(body)),
        "wsgi.input": io.BytesIO(body),
    }
    started = []
    content = b"".join(application(environ, lambda *start: started.extend(start)))
    return int(started[0][:3]), dict(started[1]), content


class _Pool:
    def __init__(self, process, serve):
        self._process, self._serve = process, serve

    def urlopen(self, method, url, *, headers, body, **_):
        parts, content = urlsplit(url), body.read() if hasattr(body, "read") else body or b""
        request = method, parts, headers, content
        status, headers, content = self._process.call(f"{method} {parts.path}", _cut_line, self._serve, request)
        return urllib3.HTTPResponse(io.BytesIO(content), headers, status, preload_content=False)

    def clear(self):
        pass


def _cut_line():
    return urllib3.exceptions.ProtocolError("Connection aborted.")
