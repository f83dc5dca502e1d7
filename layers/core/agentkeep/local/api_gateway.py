"""The local stand-in for API Gateway: it turns HTTP into the events that the `api` function takes."""

import base64
import uuid
from collections.abc import Iterable
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qs, quote
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from agentkeep.api import bodies
from agentkeep.api.handler import handle
from agentkeep.api.http import Response
from agentkeep.errors import TooLarge
from agentkeep.stores.backend import Backend
from agentkeep.stores.local.objects import URL_PREFIX


class ApiGateway:
    """A WSGI application. `objects` serves the local backend's presigned URLs."""

    def __init__(self, backend: Backend, objects: WSGIApplication | None) -> None:
        self._backend = backend
        self._objects = objects

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if self._objects and environ["PATH_INFO"].startswith(URL_PREFIX):
            return self._objects(environ, start_response)
        status, headers, body = self._answer(environ)
        start_response(f"{status} {HTTPStatus(status).phrase}", [*headers.items(), ("Content-Length", str(len(body)))])
        return [b"" if environ["REQUEST_METHOD"] == "HEAD" else body]

    def _answer(self, environ: WSGIEnvironment) -> tuple[int, dict[str, str], bytes]:
        size = int(environ.get("CONTENT_LENGTH") or 0)
        try:
            bodies.check_size(size)
        except TooLarge as error:
            refusal = Response.failure(error)
            return refusal.status, {"Content-Type": refusal.content_type}, refusal.body
        answer = handle(self._backend, _event(environ, environ["wsgi.input"].read(size)))
        body = base64.b64decode(answer["body"]) if answer["isBase64Encoded"] else answer["body"].encode()
        return answer["statusCode"], answer["headers"], body


def _event(environ: WSGIEnvironment, body: bytes) -> dict[str, Any]:
    headers = {name[5:].replace("_", "-"): value for name, value in environ.items() if name.startswith("HTTP_")}
    if content_type := environ.get("CONTENT_TYPE"):
        headers["content-type"] = content_type
    query = environ.get("QUERY_STRING", "").encode("latin-1").decode(errors="replace")
    return {
        "httpMethod": environ["REQUEST_METHOD"],
        "path": quote(environ["PATH_INFO"].encode("latin-1")),
        "multiValueQueryStringParameters": parse_qs(query, keep_blank_values=True),
        "headers": headers,
        "body": base64.b64encode(body).decode(),
        "isBase64Encoded": True,
        "requestContext": {"requestId": str(uuid.uuid4())},
    }
