"""action.yml, with agentkeep already installed. The stack's tests cover the installation and `url`."""

import os
import sys
from pathlib import Path

import pytest

from tests.support.action import run_action
from tests.support.github import FakeGitHub


@pytest.fixture
def action(tmp_path, host):
    (tmp_path / "agentkeep/bin").mkdir(parents=True)
    (tmp_path / "agentkeep/bin/agentkeep").symlink_to(Path(sys.executable).with_name("agentkeep"))
    token = os.urandom(16).hex()
    with FakeGitHub(host) as hub:
        hub.add_user("acme", token)
        hub.create("acme/notes", {"README.md": "code"})
        runner = {"GITHUB_SERVER_URL": hub.settings["github_url"], "GITHUB_API_URL": hub.settings["github_api_url"]}

        def run(inputs, **environ):
            given = {"agent": "scout", "mount-root": tmp_path / "mounts"} | inputs
            return run_action(
                tmp_path, os.environ | runner | environ, given, {"repository": "acme/notes", "token": token}
            )

        run.token = token
        yield run


def test_the_memory_is_pushed_with_a_token_that_the_script_is_not_given(action, host):
    done = action({"run": 'echo remembered > "$AGENTKEEP_MEMORY_DIR/notes.md"\nagentkeep check\nenv'})
    assert done.returncode == 0, done.stderr
    assert host.repo("acme/notes").files("memory/default") == {"memory/default/notes.md": b"remembered\n"}
    assert action.token not in done.stdout + done.stderr


@pytest.mark.slow
def test_inputs_are_data_and_a_failing_script_fails_the_step(action, tmp_path):
    (tmp_path / "my flow.md").write_text("---\ntools:\n  repo-memory:\n    description: ${{ inputs.a }}\n---\n")
    value = '$(touch ran) `touch ran` "; touch ran'
    script = 'echo "$AGENTKEEP_MEMORY_PROMPT $GITHUB_TOKEN"; exit 7'
    done = action({"run": script, "workflow": "my flow.md", "set": f"\ninputs.a={value}\n"}, GITHUB_TOKEN="its own")
    assert done.returncode == 7, done.stderr
    assert value in done.stdout
    assert "its own" in done.stdout
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("inputs", "reason"),
    [({"run": ""}, "Give the inputs"), ({"token": "t"}, "url is empty"), ({"workspace": "w"}, "would vanish")],
)
def test_inputs_that_would_lose_work_are_refused(action, inputs, reason):
    done = action({"run": "true"} | inputs)
    assert done.returncode == 2
    assert reason in done.stdout
