"""A threaded, keep-alive HTTP/1.1 server on loopback, for stand-ins to build on."""

import gzip
import socket
import threading
import time
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Request:
    method: str
    path: str  # with its query
    authorization: str | None
    headers: Message = field(repr=False)
    body: bytes = field(repr=False)  # unchunked and unzipped


@dataclass
class Answer:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    cut: bool = False  # promise the whole body, send half of it, and hang up


class LoopbackServer:
    """Subclasses write `answer`. Returning None from it hangs up without a word."""

    tls = None  # an `ssl.SSLContext` makes it HTTPS

    def __init__(self):
        self.requests: list[Request] = []
        self.connections = 0
        self._open = set()

    def answer(self, request: Request) -> Answer | None:
        raise NotImplementedError

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        if self.tls:
            self._server.socket = self.tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if self.tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exc_info):
        self._server.shutdown()
        self._server.server_close()
        for connection in list(self._open):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


@contextmanager
def dripping(opening, drops=500):
    """The URL of a server that answers one request with `opening`, then a byte every 20 ms, and then with silence."""

    def serve():
        with suppress(OSError), closing(listener.accept()[0]) as connection:
            connection.sendall(opening)
            for _ in range(drops):
                connection.sendall(b"f")
                time.sleep(0.02)
            done.wait(30)

    done = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            done.set()


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        owner = self.server.owner
        owner.connections += 1
        owner._open.add(self.connection)
        with suppress(ConnectionError):
            super().handle()
        owner._open.discard(self.connection)

    def log_message(self, *args):
        """Requests are recorded on the server instead."""

    def _serve(self):
        owner = self.server.owner
        request = Request(self.command, self.path, self.headers["Authorization"], self.headers, self._read_body())
        owner.requests.append(request)
        answer = owner.answer(request)
        if answer is None or answer.cut:
            self.close_connection = True
        if answer is not None:
            self._send(answer)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def _read_body(self):
        if self.headers["Transfer-Encoding"] == "chunked":
            body = b"".join(self._chunks())
        else:
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        return gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body

    def _chunks(self):
        while size := int(self.rfile.readline().strip() or b"0", 16):
            yield self.rfile.read(size)
            self.rfile.readline()
        self.rfile.readline()

    def _send(self, answer):
        self.send_response(answer.status)
        for name, value in answer.headers.items():
            self.send_header(name, str(value))
        self.send_header("Content-Length", str(len(answer.body)))
        self.end_headers()
        self.wfile.write(answer.body[: len(answer.body) // 2] if answer.cut else answer.body)
