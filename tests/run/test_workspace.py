"""`run --workspace`."""

import pytest


def test_the_workspace_comes_back_on_another_machine_also_after_a_failure_and_a_suspension(runs, client, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    runs(f"echo 1 > {first}/a.txt; false", "--workspace", first, exits=1)
    client.agent("scout").suspend()

    done = runs(f"cat {second}/a.txt", "--workspace", second, AGENTKEEP_HOME=str(tmp_path / "another machine"))
    assert done.stdout == "1\n"


@pytest.mark.local_only
def test_a_terminated_run_saves_its_workspace_without_the_mounts_inside_it(runs, client, tmp_path):
    home = tmp_path / "developer"
    options = ("--workspace", home, "--mount-root", home / "mounts")
    with runs.started(f"echo 1 > note.md; echo 2 > {home}/a.txt; echo ready; exec sleep 600", *options) as process:
        process.terminate()
        assert process.wait(60) == 143

    client.agent("scout").workspace.restore(tmp_path / "copy")
    assert [path.name for path in (tmp_path / "copy").rglob("*") if path.is_file()] == ["a.txt"]
    assert [each["paths"] for each in runs.held()] == [["note.md"]]
