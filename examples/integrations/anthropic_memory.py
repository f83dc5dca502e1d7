"""Claude's memory tool, kept in git. Run it twice: the second conversation finds what the first one saved.

pip install 'agentkeep[anthropic]'
python anthropic_memory.py "Remember that we release on Tuesdays."
python anthropic_memory.py "When do we release?"
"""

import sys

import anthropic

import agentkeep
from agentkeep.integrations.anthropic import AgentkeepMemoryTool

with agentkeep.connect() as keep:
    agent = keep.agent("assistant")
    agent.ensure()
    answer = (
        anthropic.Anthropic()
        .beta.messages.tool_runner(
            model="claude-opus-5-6",
            max_tokens=1024,
            tools=[AgentkeepMemoryTool(agent.memory())],
            messages=[{"role": "user", "content": sys.argv[1]}],
        )
        .until_done()
    )
    print(*(block.text for block in answer.content if block.type == "text"))
