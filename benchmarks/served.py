"""`agentkeep serve` in a process of its own, and text to feed it."""

import json
import os
import random
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import agentkeep
from agentkeep.client.client import Client

AGENTKEEP = Path(sys.executable).with_name("agentkeep")
_WORDS = [random.Random(number).randbytes(1 + number % 5).hex() for number in range(4000)]


@dataclass(frozen=True)
class Served:
    """`environ` points a command at the service."""

    client: Client
    environ: dict[str, str]
    pid: int

    def peak_bytes(self) -> int:
        found = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{self.pid}/status").read_text())
        assert found
        return int(found[1]) * 1024


@contextmanager
def serving(home: Path) -> Iterator[Served]:
    token = os.urandom(16).hex()
    environ = {name: value for name, value in os.environ.items() if not name.startswith(("AGENTKEEP_", "GITHUB_"))}
    environ |= {"AGENTKEEP_HOME": str(home), "AGENTKEEP_TOKEN": token}
    command = [str(AGENTKEEP), "serve", "--port", "0", "--json"]
    with subprocess.Popen(command, env=environ, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            assert server.stdout
            url = json.loads("".join(iter(server.stdout.readline, "}\n")) + "}")["url"]
            with agentkeep.connect(url, token, home=home / "client") as client:
                pointing = {"AGENTKEEP_URL": url, "AGENTKEEP_TOKEN": token, "AGENTKEEP_HOME": str(home / "client")}
                yield Served(client, pointing, server.pid)
        finally:
            server.terminate()


def note(seed: int, size: int) -> bytes:
    """Lines of made-up words, which compress about as prose does."""
    words = random.Random(seed).choices(_WORDS, k=size // 5)
    lines = (" ".join(words[start : start + 12]) for start in range(0, len(words), 12))
    return "\n".join(lines).encode()[: size - 1] + b"\n"
