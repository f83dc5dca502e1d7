"""Two containers that commit to one clone are warned, and lose no commit."""

import subprocess

import pytest

from tests.support.folders import write

pytestmark = pytest.mark.local_only


def git(clone, *arguments):
    command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", *arguments]
    return subprocess.run(command, cwd=clone, capture_output=True, text=True, check=True).stdout


def test_a_clone_with_two_writers_gets_one_warning_and_a_branch_for_the_other(workspace, here, there):
    write(here, {"clone/a": "0"})
    for arguments in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "first"]):
        git(here / "clone", *arguments)
    workspace.save(here)
    workspace.restore(there)
    for folder in (here, there):
        git(write(folder, {"clone/a": folder.name}) / "clone", "commit", "-am", folder.name)
        saved = workspace.save(folder)
    file, warning = saved.notes()
    assert file.startswith("clone/a was also changed elsewhere")
    assert warning.startswith("clone/.git is a git repository with two writers")
    workspace.restore(there)
    assert git(there / "clone", "branch", "--format=%(subject)", "--list", "main.conflict-*") == "here\n"
