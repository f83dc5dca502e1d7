"""Runs that write the same notes, and the commands that mend them."""

import os
import shlex

import pytest

WAIT = "echo ready; while [ ! -e ../go ]; do sleep 0.05; done"


def test_two_first_runs_that_overlap_keep_both_notes(runs, tmp_path):
    note = "printf '# Notes\\n- %s\\n' > notes.md"
    with runs.started(f"{note.replace('%s', 'slow')}; {WAIT}") as process:
        runs(note.replace("%s", "quick"), "--mount-root", tmp_path / "other")
        (runs.root / "go").touch()
        assert process.wait(60) == 0

    assert runs.stored() == {"notes.md": "# Notes\n- quick\n- slow\n"}


@pytest.mark.slow
def test_the_next_run_of_an_overridden_agent_is_told_how_to_see_its_lines(runs, client, repo):
    client.create_agent("rival", repo=repo.url)
    rival = client.agent("rival").memory()
    base = rival.save({"my plan.md": "Ship on Monday.\n"}, base=None)["commit"]
    runs("echo 'Ship on Tuesday.' > 'my plan.md'")
    rival.save({"my plan.md": "Ship on Friday.\n"}, base=base)

    [told] = [line for line in runs("true").stderr.splitlines() if "overridden" in line]

    assert 'in my plan.md of memory "default" was overridden by "rival"' in told
    assert "-Ship on Tuesday." in runs.command(*shlex.split(told.partition("run: agentkeep")[2])).stdout
    assert "overridden" not in runs("true").stderr
    assert "lines of scout" in runs.command("memory", "status", "--agent", "scout").stdout


@pytest.mark.local_only
def test_the_revert_command_shows_what_it_would_change(runs, memory):
    def revert(*options, **expected):
        return runs.command("memory", "revert", wrong[:7], "--agent", "scout", *options, **expected)

    wrong = memory.save({"a.md": "The port is 80.\n"}, base=None)["commit"]
    assert "-The port is 80." in revert("--dry-run").stdout
    memory.save({"a.md": "The port is 8080.\nLater.\n"}, base=wrong)

    assert "-The port is 8080." in revert(exits=65).stderr
    assert "-The port is 8080." in revert("--force").stderr
    assert "reverted already" in revert().stderr
    assert runs.stored() == {"a.md": "Later.\n"}


@pytest.mark.slow
@pytest.mark.parametrize("then", ["save", "checkout"])
def test_a_file_that_a_power_failure_emptied_is_fetched_again(runs, memory, tmp_path, then):
    """Such a file has its name and its time, and no content. One that a program empties has a new time."""
    memory.save({"a.md": "a\n", "b.md": "b\n"}, base=None)
    runs.command("memory", "checkout", mount := tmp_path / "notes", "--agent", "scout")
    before = (mount / "a.md").stat()
    os.truncate(mount / "a.md", 0)
    os.utime(mount / "a.md", ns=(before.st_atime_ns, before.st_mtime_ns))

    runs.command("memory", then, mount, "--agent", "scout")
    assert (mount / "a.md").read_text() == "a\n"

    os.truncate(mount / "b.md", 0)
    runs.command("memory", "save", mount)
    assert runs.stored() == {"a.md": "a\n", "b.md": ""}
