"""The workflow file that configures an agent's memories."""

import hashlib
from collections.abc import Mapping

from agentkeep.agents.registry import Agent, Workflow
from agentkeep.rules.config import Compiled
from agentkeep.rules.profiles import profile_named
from agentkeep.stores.backend import Backend


def compile_for(
    agent: Agent, source: bytes, *, filename: str | None, values: Mapping[str, str], profile: str
) -> tuple[Workflow, Compiled]:
    from agentkeep.rules.workflow import compile_workflow  # loads a YAML parser, which few requests need

    compiled = compile_workflow(source, filename=filename or f"{agent.stem}.md", profile=profile, values=values)
    digest = hashlib.sha256(source).hexdigest()
    return Workflow(sha256=digest, filename=filename, values=dict(values), memories=compiled.memories), compiled


def keep_source(backend: Backend, agent: Agent, workflow: Workflow, source: bytes) -> None:
    """Keep the file, so that a change of profile can compile it again."""
    backend.objects.put(_source_key(agent, workflow), source)


def under_profile(backend: Backend, agent: Agent, profile: str) -> Agent:
    profile_named(profile)
    if profile == agent.profile or (old := agent.workflow) is None:
        return agent.changed(profile=profile)
    source = backend.objects.get(_source_key(agent, old))
    workflow, _ = compile_for(agent, source, filename=old.filename, values=old.values, profile=profile)
    return agent.changed(profile=profile, workflow=workflow)


def _source_key(agent: Agent, workflow: Workflow) -> str:
    return f"{agent.prefix}workflows/{workflow.sha256}"
