"""An OpenAI Agents SDK conversation that outlives its process, and is summarised when it grows long.

pip install 'agentkeep[openai-agents]'
python openai_agents_session.py "We release on Tuesdays."
python openai_agents_session.py "When do we release?"
"""

import sys

from agents import Agent, Runner

import agentkeep
from agentkeep.integrations.openai_agents import AgentkeepSession

with agentkeep.connect() as keep:
    agent = keep.agent("assistant")
    agent.ensure()
    session = AgentkeepSession(agent, "release-planning", context_limit=100_000)
    result = Runner.run_sync(Agent(name="Assistant", instructions="Be brief."), sys.argv[1], session=session)
    print(result.final_output)
