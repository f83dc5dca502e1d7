"""The real service in a process of its own, which the kernel ends if a test costs it too much.

Limits on memory and CPU time hold however busy the machine is, which a stopwatch would not.
"""

import os
import resource
import secrets
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.api import Api
from tests.support.command import Command
from tests.support.githost import GitHost

EXTRA_MEMORY_BYTES = 768 * 2**20
CPU_SECONDS = 20


class Capped:
    """It can contact `host` and nothing else."""

    def __init__(self, folder, host):
        self.host, self._folder, self._process = host, folder, None
        self._running = ExitStack()

    def ready(self):
        """Start it, or start it again if the last test ended it, and grant it one test's CPU time."""
        if self._process is None or self._process.poll() is not None:
            self._start()
        user, system = self._stat(14), self._stat(15)
        self._limit(resource.RLIMIT_CPU, (user + system) // os.sysconf("SC_CLK_TCK") + CPU_SECONDS)
        return self.api

    def close(self):
        self._running.close()

    def _start(self):
        token = secrets.token_hex(16)
        command = Command(
            self._folder,
            AGENTKEEP_HOME=str(self._folder / token),
            AGENTKEEP_TOKEN=token,
            AGENTKEEP_GIT_HOSTS="127.0.0.1",
            AGENTKEEP_GITHUB_URL=self.host.url,
            MALLOC_ARENA_MAX="1",  # or each thread reserves address space that it never uses
        )
        self._process, printed = self._running.enter_context(command.serving())
        self.api = Api(printed["url"], token)
        self.api.get("/api/openapi.json").ok()
        self._limit(resource.RLIMIT_CORE, 0)
        self._limit(resource.RLIMIT_AS, self._stat(23) + EXTRA_MEMORY_BYTES)

    def _stat(self, field):
        """Fields are numbered as in proc(5)."""
        return int(Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()[field - 3])

    def _limit(self, kind, soft):
        resource.prlimit(self._process.pid, kind, (soft, resource.getrlimit(kind)[1]))


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("only Linux can limit a running process")
    folder = tmp_path_factory.mktemp("capped")
    with GitHost(folder / "host") as host:
        service = Capped(folder, host)
        yield service
        service.close()


@pytest.fixture
def admin(capped):
    return capped.ready()


@pytest.fixture
def name():
    return f"scout-{secrets.token_hex(4)}"


@pytest.fixture
def repo(capped, name):
    return capped.host.create(f"acme/{name}")


@pytest.fixture
def agent(admin, repo, name):
    return admin.agent(name, repo=repo.url)
