"""Each example, run twice with the vendor's real package against a model on loopback."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.models import FakeModels

EXAMPLES = Path(__file__).parents[2] / "examples" / "integrations"
FACT, QUESTION = "We release on Tuesdays", "When do we release?"
ADAPTERS = {
    "anthropic": ("anthropic", "anthropic"),
    "claude_agent_sdk": ("claude_agent_sdk", "claude-agent-sdk"),
    "langgraph": ("langgraph", "langgraph"),
    "openai_agents": ("agents", "openai-agents"),
}


@pytest.fixture
def models():
    with FakeModels(FACT) as running:
        yield running


@pytest.fixture
def run(models, tmp_path_factory):
    """Each run has a new home folder, and shares only agentkeep's. Telemetry is off, and any proxy is the stand-in."""
    shared = tmp_path_factory.mktemp("agentkeep")

    def run(example, prompt):
        environ = {
            "PATH": os.environ["PATH"],
            "HOME": str(tmp_path_factory.mktemp("home")),
            "AGENTKEEP_HOME": str(shared / "home"),
            "ANTHROPIC_BASE_URL": models.url,
            "OPENAI_BASE_URL": f"{models.url}/v1",
            **dict.fromkeys(["ANTHROPIC_API_KEY", "OPENAI_API_KEY"], "testing"),
            **dict.fromkeys(["HTTP_PROXY", "HTTPS_PROXY"], models.url),
            "NO_PROXY": "127.0.0.1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
            "LANGSMITH_TRACING": "false",
        }
        command = [sys.executable, EXAMPLES / f"{example}.py", prompt]
        done = subprocess.run(command, cwd=shared, env=environ, capture_output=True, text=True, timeout=180)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run


@pytest.mark.slow
def test_claude_reads_in_a_new_conversation_what_it_saved_in_the_last(run, models):
    models.memory_calls = [{"command": "create", "path": "/memories/team.md", "file_text": FACT}]
    run("anthropic_memory", "Remember our release day.")
    models.memory_calls = [{"command": "view", "path": "/memories/team.md"}]
    assert run("anthropic_memory", QUESTION) == f"I recall {FACT}."


@pytest.mark.slow
@pytest.mark.parametrize("example", ["claude_agent_sessions", "openai_agents_session"])
def test_a_conversation_continues_on_a_new_machine(run, example):
    run(example, FACT)
    assert run(example, QUESTION) == f"I recall {FACT}."


@pytest.mark.slow
def test_a_graph_knows_what_an_earlier_run_stored(run):
    assert run("langgraph_store", FACT) == FACT
    assert run("langgraph_store", "Never on Fridays").splitlines() == [FACT, "Never on Fridays"]


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_an_adapter_without_its_package_names_the_extra(adapter):
    package, extra = ADAPTERS[adapter]
    code = f"import sys; sys.modules[{package!r}] = None; import agentkeep.integrations.{adapter}"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert done.stderr.splitlines()[-1].endswith(f"Run: pip install 'agentkeep[{extra}]'")
