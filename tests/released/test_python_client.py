"""A program that was written against a release, against today's service."""

from pathlib import Path

import pytest

from tests.released.releases import ROOT, Checkout

PROGRAM = Path(__file__).parent / "programs/use_every_layer.py"


def assert_works(checkout, command, repo):
    checkout.python(PROGRAM, repo.url, checkout.folder, cwd=command.folder, env=command.environ)

    assert repo.files("memory/default")["memory/default/later.md"] == b"Held.\n"
    assert repo.files("work")["plan.md"] == b"A better plan.\n"


def test_the_program_works_with_the_released_client(release, old, repo):
    assert_works(release, old, repo)


@pytest.mark.local_only
def test_the_program_works_with_todays_client(new, repo):
    assert_works(Checkout(ROOT), new, repo)
