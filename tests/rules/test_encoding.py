"""Every reader of a user's file gives the same result, whichever Unicode encoding the file has."""

import io
import struct

import pytest

from agentkeep.cli.options import read_secret
from agentkeep.rules.ignores import IgnoreRules
from agentkeep.rules.managed_ignores import with_managed_block
from agentkeep.rules.template import read_data_paths
from agentkeep.rules.threats import scan
from agentkeep.rules.workflow import compile_workflow
from tests.support.texts import github_token


@pytest.fixture(params=["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def encoding(request):
    return request.param


@pytest.fixture(params=["", "\ufeff"], ids=["bare", "marked"])
def saved(request, encoding):
    return lambda text: (request.param + text).encode(encoding)


def test_settings_and_ignore_rules_read_the_same(saved):
    workflow = "---\ntools:\n  repo-memory:\n    description: Übersicht\n---\n"
    assert compile_workflow(saved(workflow), filename="a.md") == compile_workflow(workflow.encode(), filename="a.md")
    assert read_data_paths(saved("# é\ndata_paths: [data/é]\n")).patterns == ("data/é",)
    assert IgnoreRules({"": saved("été/\n")}.get).ignores("été/a")
    assert with_managed_block(saved("été/\n"), []).endswith("\nété/\n".encode())


def test_threats_are_found_at_the_same_lines_with_the_same_ids(saved):
    text = f"# 上海\n\x1b[1m{github_token()}\n\naccess = \u202eresu\n"
    assert [finding.line for finding in scan("a.md", saved(text))] == [2, 4]
    assert scan("a.md", saved(text)) == scan("a.md", text.encode())


def test_a_secret_piped_from_a_file_loses_its_byte_order_mark(saved, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(saved("a-credential\r\n"))))
    assert read_secret("Token") == "a-credential"


def test_binary_data_that_starts_like_utf16_is_not_read_as_hidden_text():
    assert scan("a.ttf", b"\0\1\0\0" + struct.pack(">8h", *range(-512, -504)) + b" .") == []


def test_bytes_that_are_not_utf8_stay_in_a_gitignore():
    assert with_managed_block(b"caf\xe9\n", []).endswith(b"\ncaf\xe9\n")


def test_rules_that_follow_the_zeros_left_by_a_crash_still_count_and_are_kept():
    damaged = bytes(16) + b"\nprivate/\n"
    assert IgnoreRules({"": damaged}.get).ignores("private/a")
    assert with_managed_block(damaged, []).endswith(damaged)
