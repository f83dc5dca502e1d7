"""What is served, and under which policy. These need no browser."""

import re
from pathlib import Path
from urllib.parse import urljoin, urlsplit

import pytest

import agentkeep
from tests.support.api import Api

SOURCES = Path(agentkeep.__file__).parent / "api" / "console"
REFERENCE = re.compile(r'(?:href=|src=|from |import\(|url\()"([^"]+\.(?:js|css|svg))"')


@pytest.fixture
def anyone(service):
    return Api(service.url, None)


def test_the_policy_allows_only_the_service_and_its_bucket(anyone, api):
    header = anyone.get("/").headers["Content-Security-Policy"]
    policy = {name: sources for name, *sources in map(str.split, header.split(";"))}
    upload = urlsplit(api.post("/api/uploads", {"size": 1}).ok()["url"])

    assert policy.pop("connect-src") == ["'self'", *([f"http://{upload.netloc}"] if upload.netloc else [])]
    assert policy.pop("require-trusted-types-for") == ["'script'"]
    assert policy["default-src"] == policy["frame-ancestors"] == policy["form-action"] == ["'none'"]
    assert {source for sources in policy.values() for source in sources} == {"'self'", "'none'"}


@pytest.mark.local_only
def test_every_file_is_reached_from_the_page_without_a_token(anyone):
    reached, waiting = set(), ["/"]
    while waiting:
        reply = anyone.get(path := waiting.pop())
        assert reply.status == 200, path
        assert ("immutable" in reply.headers["Cache-Control"]) == (path != "/")
        found = {urljoin(path, reference) for reference in REFERENCE.findall(reply.body.decode())} - reached
        reached |= found
        waiting += found

    assert {path.split("/", 3)[3] for path in reached} == {str(p.relative_to(SOURCES)) for p in SOURCES.glob("*/*")}


@pytest.mark.local_only
def test_a_file_of_another_release_is_not_mixed_in(anyone):
    script = next(path for path in REFERENCE.findall(anyone.get("/").body.decode()) if path.endswith(".js"))
    _, version, *_ = script.split("/")

    anyone.get("/" + script.replace(version, "0" * 12)).refused(404, "asset_not_found")
    anyone.get(f"/console/{version}/pages/missing.js").refused(404, "asset_not_found")
