"""A Claude Agent SDK conversation that outlives its machine. Each run continues the last one.

pip install 'agentkeep[claude-agent-sdk]'
python claude_agent_sessions.py "We release on Tuesdays."
python claude_agent_sessions.py "When do we release?"
"""

import asyncio
import sys

from claude_agent_sdk import ClaudeAgentOptions, ResultMessage, query

import agentkeep
from agentkeep.integrations.claude_agent_sdk import AgentkeepSessionStore


async def main() -> None:
    with agentkeep.connect() as keep:
        agent = keep.agent("assistant")
        agent.ensure()
        options = ClaudeAgentOptions(session_store=AgentkeepSessionStore(agent), continue_conversation=True, tools=[])
        async for message in query(prompt=sys.argv[1], options=options):
            if isinstance(message, ResultMessage):
                print(message.result)


asyncio.run(main())
