"""A loopback proxy that puts the `api` function under a stage prefix, as API Gateway does."""

import base64
from urllib.parse import parse_qs, urlsplit

from agentkeep.api.handler import handle
from tests.support.loopback import Answer, LoopbackServer


class StageGateway(LoopbackServer):
    def __init__(self, backend, stage):
        super().__init__()
        self._backend = backend
        self._prefix = f"/{stage}"

    def answer(self, request):
        url = urlsplit(request.path)
        if not f"{url.path}/".startswith(f"{self._prefix}/"):
            return Answer(403, b'{"message": "Forbidden"}')
        event = {
            "httpMethod": request.method,
            "path": url.path.removeprefix(self._prefix) or "/",
            "multiValueQueryStringParameters": parse_qs(url.query, keep_blank_values=True),
            "headers": dict(request.headers),
            "body": base64.b64encode(request.body).decode(),
            "isBase64Encoded": True,
            "requestContext": {"path": url.path},
        }
        answer = handle(self._backend, event)
        body = base64.b64decode(answer["body"]) if answer["isBase64Encoded"] else answer["body"].encode()
        return Answer(answer["statusCode"], body, answer["headers"])
