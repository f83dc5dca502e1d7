"""Plain HTTP against a service, with none of the client's retries."""

import json
from dataclasses import dataclass
from functools import partialmethod
from urllib.parse import urlencode, urljoin

import urllib3

_POOL = urllib3.PoolManager(retries=False, maxsize=64, timeout=120)


@dataclass
class Reply:
    status: int
    headers: urllib3.HTTPHeaderDict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    def ok(self):
        """The JSON of a success."""
        assert 200 <= self.status < 300, (self.status, self.body)
        return self.json

    def refused(self, status, code=None):
        """The problem document of this failure."""
        assert self.status == status, (self.status, self.body)
        assert self.headers["Content-Type"] == "application/problem+json"
        assert code in (None, self.json["code"]), self.json
        return self.json


@dataclass
class Api:
    url: str
    token: str | None

    def request(self, method, path, data=None, /, *, key=None, headers=None, **query):
        """`data` is sent as it is if it is bytes, and otherwise as JSON. A 303 is followed, without the token."""
        sent = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        sent |= ({"Idempotency-Key": key} if key else {}) | (headers or {})
        body = data if data is None or isinstance(data, bytes) else json.dumps(data).encode()
        url = self.url + path + (f"?{urlencode(query, doseq=True)}" if query else "")
        response = _POOL.request(method, url, body=body, headers=sent, redirect=False)
        if response.status == 303:
            response = _POOL.request("GET", urljoin(self.url, response.headers["Location"]))
        return Reply(response.status, response.headers, response.data)

    get = partialmethod(request, "GET")
    post = partialmethod(request, "POST")
    put = partialmethod(request, "PUT")
    patch = partialmethod(request, "PATCH")
    delete = partialmethod(request, "DELETE")

    def as_role(self, role, name=None, agent=None):
        """The same service through a new token."""
        made = self.post("/api/tokens", {"role": role, "name": name or role, "agent": agent}).ok()
        return Api(self.url, made["token"])

    def agent(self, name="scout", **fields):
        """Create an agent, and return the routes under it."""
        self.post("/api/agents", {"name": name, **fields}).ok()
        return self.under(name)

    def under(self, name):
        return Api(f"{self.url}/api/agents/{name}", self.token)
