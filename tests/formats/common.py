"""What the script that writes the fixtures and the tests that read them agree on."""

import pkgutil
import random
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from unittest import mock
from urllib.parse import urlsplit

from pydantic import ValidationError
from urllib3.util import connection

import agentkeep
from agentkeep.errors import Corrupt
from agentkeep.stores.records import Record
from agentkeep.stores.table import Key, Row

FIXTURES = Path(__file__).parent / "fixtures"
ADMIN_TOKEN = "the-admin"
PAT = "the-git-password"
GIT_URL = "http://127.0.0.1:9418"
"""Records hold their git host's address, so it has to be the same on every run. `redirected_to` makes it work."""
FOLDER_MARK = "{folder}"
"""Stands for the path or the identity of a folder, in the client's state."""

LARGE = b"".join(b"%d\n" % (number // 100) for number in range(250_000))  # several chunks, which compress well
NOISE = random.Random(0).randbytes(3000)
LONG_MESSAGE = {"role": "tool", "tool_call_id": "one", "content": "Past what one row holds. " * 4100}


@contextmanager
def redirected_to(host):
    """Lead this process's connections for `GIT_URL` to `host`."""
    connect, fixed, real = connection.create_connection, urlsplit(GIT_URL), urlsplit(host.url)

    def led(address, *arguments, **options):
        return connect((real.hostname, real.port) if address[1] == fixed.port else address, *arguments, **options)

    with mock.patch.object(connection, "create_connection", led):
        yield


def name_of(kind):
    return f"{kind.__module__.removeprefix('agentkeep.')}.{kind.__name__}"


@cache
def record_classes():
    """Every class whose instances can be stored."""
    for module in pkgutil.walk_packages(agentkeep.__path__, "agentkeep."):
        if module.name.split(".")[1] not in ("__main__", "cli", "client", "integrations"):
            import_module(module.name)
    found, waiting = set(), [Record]
    while waiting:
        kind = waiting.pop()
        waiting += kind.__subclasses__()
        if kind.__module__.startswith("agentkeep.") and (kind.key is not Record.key or hasattr(kind, "KEY")):
            found.add(kind)
    abstract = {kind.__base__ for kind in found if not {"key", "KEY"} & vars(kind).keys()}  # lends its key
    return found - abstract


def class_of(sample):
    """The class that reads a sample row and writes it back under the same key, whatever it is called today."""
    key, readers = Key(*sample["key"]), []
    for kind in record_classes():
        with suppress(ValidationError, Corrupt):
            if kind.from_row(Row(key, sample["data"], "any")).key == key:
                readers.append(kind)
    assert len(readers) == 1, f"One class must read the row {key} and keep its key. These do: {readers}"
    return readers[0]
