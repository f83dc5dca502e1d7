"""A file whose writers cannot be known is replaced only if it can be kept aside."""

import errno
import os

import pytest

from agentkeep.client.workspace import guard, open_files
from tests.support.folders import texts, write

pytestmark = pytest.mark.local_only


@pytest.mark.parametrize("theirs", [b"theirs\n", None])
def test_a_file_that_can_be_neither_leased_nor_linked_is_left_and_named(workspace, here, monkeypatch, theirs):
    """So it is with another user's file."""

    def refuse(*names, **options):
        raise PermissionError(errno.EPERM, os.strerror(errno.EPERM))

    workspace.save(write(here, {"a": "ours\n"}))
    workspace.write("a", theirs) if theirs else workspace.delete("a")
    monkeypatch.setattr(guard, "STILL_SECONDS", 0)
    monkeypatch.setattr(open_files, "is_shared", lambda device: True)
    monkeypatch.setattr(os, "link", refuse)
    with (here / "a").open("a") as log:
        assert "no hard link can be made" in workspace.restore(here).kept["a"]
        log.write("late\n")
    assert texts(here) == {"a": "ours\nlate\n"}
    workspace.save(here)
    assert workspace.read("a") == b"ours\nlate\n"
