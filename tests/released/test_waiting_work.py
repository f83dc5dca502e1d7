"""An upgrade can come while work waits: its queue messages, jobs, operations and uploads are all stored names."""

import os
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urljoin

import urllib3

from agentkeep.local.service import Service, open_backend
from tests.conftest import ADMIN_TOKEN
from tests.formats.common import FIXTURES, NOISE
from tests.support.api import Api
from tests.support.memories import wire
from tests.support.work import eventually

PROGRAM = Path(__file__).parent / "programs/leave_work_waiting.py"


@contextmanager
def without_workers(release, home):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    arguments = [sys.executable, PROGRAM, home, ADMIN_TOKEN]
    with subprocess.Popen(arguments, env=os.environ | release.environ, **pipes) as process:
        yield Api(process.stdout.readline().strip(), ADMIN_TOKEN)
    assert process.returncode == 0


def upload(agent, archive):
    target = agent.post("/data/uploads", {"size": len(archive)}).ok()
    url = urljoin(agent.url, target["url"])
    assert urllib3.request("PUT", url, body=archive, headers=target["headers"]).status < 300
    return target["operation"]


def test_todays_service_finishes_what_a_release_left_waiting(release, repo, tmp_path):
    home, archive = tmp_path / "home", (FIXTURES / "0.1.0/export.tar").read_bytes()
    with without_workers(release, home) as admin:
        scout = admin.agent("scout", repo=repo.url)
        scout.post("/memories/default/commits", {"base": None, "files": wire({"a.md": "Waiting.\n"})}).ok()
        scout.put("/files", b"Plan.\n", path="plan.md").ok()
        scout.put("/git", {"repo": repo.url, "branch": "work", "auto_sync": False}).ok()
        asked = {
            "/git/pull": None,
            "/git/sync": {"message": "Share it"},
            "/data/export": None,
            "/workspace/clean": None,
        }
        waiting = [scout.post(path, body).ok()["id"] for path, body in asked.items()]
        waiting += [admin.agent("sent").post("/data/import", archive).ok()["id"], upload(admin.agent("put"), archive)]
        assert {admin.get(f"/api/operations/{each}").ok()["status"] for each in waiting} == {"pending"}
    assert repo.branches() == ["main"]

    with closing(Service(open_backend("local", home, {}, ADMIN_TOKEN))) as service:
        admin = Api(service.url, ADMIN_TOKEN)
        for each in waiting:
            eventually(lambda each=each: admin.get(f"/api/operations/{each}").ok()["status"] != "pending")
            assert admin.get(f"/api/operations/{each}").ok()["error"] is None
        assert [admin.under(name).get("/files", path="data/noise").body for name in ("sent", "put")] == [NOISE] * 2
        eventually(lambda: repo.head("memory/default"))

    assert repo.files("memory/default") == {"memory/default/a.md": b"Waiting.\n"}
    assert (repo.log("work")[0].message.splitlines()[0], repo.files("work")["plan.md"]) == ("Share it", b"Plan.\n")
