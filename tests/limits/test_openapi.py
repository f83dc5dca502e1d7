"""Schemathesis against the OpenAPI document. AGENTKEEP_TEST_EXAMPLES and AGENTKEEP_TEST_SEED make it look further."""

import os
from contextlib import closing
from urllib.parse import urlsplit

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings, strategies
from schemathesis import GenerationMode
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi import checks

from agentkeep.api.app import all_routes
from agentkeep.api.http import JSON
from agentkeep.local.service import Service
from agentkeep.stores.clock import Clock
from agentkeep.stores.settings import Settings
from tests.support.api import Api
from tests.support.backends import local_backend
from tests.support.mcp import rpc
from tests.support.populated import populate

EXAMPLES = int(os.environ.get("AGENTKEEP_TEST_EXAMPLES", "10"))
SEED = int(os.environ.get("AGENTKEEP_TEST_SEED", "0"))
CHECKS = [
    schemathesis.checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
TAGS = sorted({route.function.__module__.rpartition(".")[2] for route in all_routes()})
ORDER = ["GET", "POST", "PUT", "PATCH", "DELETE"]  # what can rename or delete the agent comes last


@pytest.fixture
def admin(host, hub, tmp_path):
    """With no `home`, the service starts no command and takes no path as a repository. It may contact one host."""
    fenced = Settings(git_hosts=[urlsplit(host.url).netloc], admin_token="first", **hub.settings)
    with closing(Service(local_backend(tmp_path / "service", fenced, Clock()))) as service:
        yield Api(service.url, "first")


def test_generated_requests_are_fenced_in(admin, tmp_path):
    admin.post("/api/agents", {"name": "a", "repo": "http://127.0.0.1:9/a.git"}).refused(422, "host_not_allowed")
    admin.post("/api/agents", {"name": "a", "repo": str(tmp_path)}).refused(422, "bad_repo")
    schedule = {"name": "a", "cron": "@yearly", "command": ["true"]}
    admin.agent().post("/schedules", schedule).refused(400, "commands_are_local")


@pytest.mark.slow
@pytest.mark.timeout(30 * EXAMPLES)
@pytest.mark.parametrize("tag", TAGS)
def test_no_request_meets_a_fault_and_every_answer_is_as_documented(admin, host, tag):
    repo = host.create()
    scout = populate(admin, repo)
    known = {"base": scout.commit, "commit": scout.commit, "snapshot": scout.ids["snapshot_id"], "repo": repo.url}
    known |= {"agent": "scout", "memory": "default", "path": "scout.md" if "memory" in tag else "data/work.txt"}
    schema = schemathesis.openapi.from_dict(admin.get("/api/openapi.json").ok()).include(tag=tag)
    operations = [found.ok() for found in schema.get_all_operations()]
    faults, statuses = {}, set()
    with requests.Session() as session:
        session.trust_env = False
        for operation in sorted(operations, key=lambda each: ORDER.index(each.method.upper())):
            for case in examples(operation, scout.ids, known):
                headers = {"Authorization": f"Bearer {admin.token}"}
                response = case.call(admin.url, session, headers, allow_redirects=False, timeout=120)
                statuses.add(response.status_code)
                try:
                    case.validate_response(response, checks=CHECKS)
                except FailureGroup as group:
                    faults.setdefault(operation.label, group.message[:1500])
    assert not faults, "\n".join(f"{label}: {message}" for label, message in faults.items())
    assert min(statuses) < 300 or tag == "endpoint", "no request got as far as a success"


@pytest.mark.slow
@pytest.mark.timeout(30 * EXAMPLES)
def test_no_call_of_a_tool_meets_a_fault(admin, host):
    """The document cannot describe a tool's arguments, so each tool's own schema is dressed as an operation."""
    populate(admin, host.create())
    paths = {
        f"/{tool['name']}": {
            "post": {"requestBody": {"required": True, "content": {JSON: {"schema": tool["inputSchema"]}}}}
        }
        for tool in admin.post("/mcp", rpc("tools/list")).ok()["result"]["tools"]
    }
    known, succeeded = {"agent_name": "scout", "name": "scout", "memory_id": "default", "path": "scout.md"}, 0
    for found in schemathesis.openapi.from_dict({"openapi": "3.1.0", "paths": paths}).get_all_operations():
        for case in examples(found.ok(), {}, known):
            if isinstance(case.body, dict):
                call = rpc("tools/call", name=case.path[1:], arguments=case.body)
                answer = admin.post("/mcp", call, headers={"X-Agentkeep-Agent": "scout"}).ok()
                succeeded += not answer["result"]["isError"]
    assert succeeded


def examples(operation, ids, known):
    """Requests that fit the schema and some that do not, most of them about things that exist."""
    made = []
    fitting = operation.as_strategy(generation_mode=GenerationMode.POSITIVE)
    unfitting = operation.as_strategy(generation_mode=GenerationMode.NEGATIVE)

    @seed(SEED)
    @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(fitting | unfitting, strategies.integers(0, 4))
    def make(case, dice):
        real = {name: ids[name] for name in case.path_parameters or () if dice < 4 or name == "name"}
        case.path_parameters = {**(case.path_parameters or {}), **real}
        for part in (case.query, case.body):
            if isinstance(part, dict) and dice < 3:
                part.update({name: known[name] for name in part.keys() & known.keys()})
        made.append(case)

    make()
    return made
