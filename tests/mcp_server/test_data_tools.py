"""Moving `data/` between agents by tool."""

import base64
import os

import pytest
import urllib3

from agentkeep.api.mcp.data_tools import MAX_INLINE_ARCHIVE_BYTES
from tests.support.mcp import Tools
from tests.support.work import eventually


@pytest.fixture
def admin(api, agent):
    api.agent("copy")
    return Tools(api)


def test_a_small_archive_travels_as_base64_and_is_imported_once_per_key(admin, agent, client):
    agent.workspace.write("data/state.json", b"{}")
    exported = admin.ok("export_agent_data", name="scout")
    assert (exported["format"], exported["size_bytes"]) == ("base64", len(base64.b64decode(exported["tar_base64"])))
    arguments = {"name": "copy", "tar_base64": exported["tar_base64"], "idempotency_key": "move-1"}
    first, again = admin.ok("import_agent_data", **arguments), admin.ok("import_agent_data", **arguments)
    assert (first["restored"], first["replayed"]) == (["data/state.json"], False)
    assert again == first | {"replayed": True}
    assert client.agent("copy").workspace.read("data/state.json") == b"{}"


@pytest.mark.local_only
def test_a_large_archive_travels_by_link(admin, agent, client):
    content = os.urandom(MAX_INLINE_ARCHIVE_BYTES)
    agent.workspace.write("data/large.bin", content)
    exported = admin.ok("export_agent_data", name="scout")
    assert (exported["format"], "tar_base64" in exported) == ("link", False)
    target = admin.ok("import_agent_data", name="copy", size_bytes=exported["size_bytes"])
    archive = urllib3.request("GET", exported["url"]).data
    assert urllib3.request("PUT", target["url"], body=archive, headers=target["headers"]).status == 200
    eventually(lambda: admin.ok("get_operation", id=target["id"])["status"] == "succeeded")
    assert client.agent("copy").workspace.read("data/large.bin") == content


@pytest.mark.slow
@pytest.mark.local_only
def test_only_an_owner_moves_data_and_only_of_a_running_agent(admin, tools, agent):
    assert "export_agent_data" not in tools.listed()
    assert '"status": 403' in tools.error("export_agent_data")
    assert '"status": 403' in tools.error("import_agent_data", tar_base64="")
    assert "is not base64" in admin.error("import_agent_data", name="scout", tar_base64="not base64!")
    assert "either tar_base64" in admin.error("import_agent_data", name="scout")
    agent.suspend()
    assert "Resume it first" in admin.error("export_agent_data", name="scout")
